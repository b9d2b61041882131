"""Finds the files to check."""
