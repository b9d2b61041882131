"""Shares the work among processes, and remembers it between runs."""
