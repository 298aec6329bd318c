"""Cases by area. Each `case_*(torch)` runs on both engines; one named `*_raises` must raise the same type."""
