"""Decides what is shown: suppressions, the baseline and severities."""
