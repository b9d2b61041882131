"""A running program as an input: ptxlint's own side of `ptxlint run`."""
