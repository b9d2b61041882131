"""Finds a kernel's argument types and launches from syntax. Nothing is run."""
