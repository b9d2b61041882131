"""The stand-in device that `ptxlint run` puts into a program's own processes."""
