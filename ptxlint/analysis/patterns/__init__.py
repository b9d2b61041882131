"""Detectors that each serve one rule."""
