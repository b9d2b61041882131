"""Facts: the numbers that a value can be."""
