"""Finds the rules."""

from ptxlint.rules.rule import Rule


def all_rules() -> dict[str, Rule]:
    """By name, in the order of their families."""
    return {}
