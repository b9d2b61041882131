"""Runs the rules on one input, and places what they find in its source."""
