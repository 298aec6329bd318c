"""The backward pass. Start with `loop`.

loop        takes the nodes newest first, and hands gradients along their edges
conforming  gives a gradient the shape and type of its tensor
namespaces  the two things that a derivative's `xp` can be
watching    hooks and anomaly detection
"""
