"""Faults that follow from the code and its launch alone. Nothing here runs a kernel."""
