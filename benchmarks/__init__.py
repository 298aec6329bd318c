"""Speed beside PyTorch. Run with ``make bench``."""
