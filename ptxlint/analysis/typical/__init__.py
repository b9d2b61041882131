"""Estimates: the values of one typical launch."""
