"""What `ptxlint run` loads into the program's own Python, which may be 3.10 and need not have ptxlint."""
