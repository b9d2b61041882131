"""Estimates: what branches and accesses waste."""
