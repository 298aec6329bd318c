"""``torch.overrides``: what watches the door to give ops another meaning."""
