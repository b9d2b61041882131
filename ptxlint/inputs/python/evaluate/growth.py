"""Stops a loop that makes a string grow without end, long before the limits on time and memory would."""

from __future__ import annotations

import ast
import copy
import itertools
from typing import Any

MAX_TEXT = 4 << 20
"""The characters of one string of code."""
_MOST_PASSES = 20_000
_CHECK = "<check>"


class EndlessGrowth(MemoryError):
    pass


def with_growth_check(loop: ast.stmt, name: str, bound: dict[str, Any]) -> ast.stmt:
    """A `while` loop that looks at `name` before each pass. `bound` is the namespace that it will run in."""
    if not isinstance(loop, ast.While):
        return loop
    passes = itertools.count()

    def check() -> bool:
        size = len(value) if isinstance(value := bound.get(name), str | bytes) else 0
        # Each pass copies the string, so one that grows slowly would take hours to reach the limit.
        if min(next(passes), size) > _MOST_PASSES or size > MAX_TEXT:
            raise EndlessGrowth(f"the string `{name}` keeps growing in a loop, and had reached {size:,} characters")
        return True

    bound[_CHECK] = check
    checked = copy.copy(loop)
    checked.test = ast.BoolOp(ast.And(), [ast.Call(ast.Name(_CHECK, ast.Load()), [], []), loop.test])
    return ast.fix_missing_locations(checked)
