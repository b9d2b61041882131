"""Searches for overruns and unwritten reads. Each picks the cases that may show one, and those that must show it too.

Sizes that do not suit a kernel cause just these faults, so a majority proves nothing: the vote must be unanimous.
"""
