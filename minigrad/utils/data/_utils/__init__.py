"""The parts of a loader, at the paths from which scripts import them."""
