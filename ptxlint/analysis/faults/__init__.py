"""Detectors: each is a function of one execution, whether its inputs were real or invented."""
