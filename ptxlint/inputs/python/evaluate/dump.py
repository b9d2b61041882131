"""Prints a scope's steps, for tests and for debugging.

    python -m ptxlint.inputs.python.evaluate.dump FILE [NAME]...

gives the value of each name, and marks with `*` the steps that were run for them.
"""

from __future__ import annotations

import ast
import os
import sys

from .modules import Project
from .scopes import MISSING, Scope
from .source import Source, read_text
from .steps import Guard, Step


def dump(scope: Scope) -> str:
    return "".join(
        f"{'*' if scope.has_run(step) else ' '} {step.node.lineno}: {_describe(step)}\n" for step in scope.steps
    )


def _describe(step: Step) -> str:
    effects = (("binds", step.binds), ("changes", step.mutates))
    parts = [f"{verb} {', '.join(sorted(names))}" for verb, names in effects if names] or ["no effect"]
    return "; ".join([*parts, *map(_branch, step.guards), *(f"in loop {loop.lineno}" for loop in step.loops)])


def _branch(guard: Guard) -> str:
    first = "if" if isinstance(guard.node, ast.If) else "try"
    name = first if guard.branch is guard.node.body else "else" if guard.branch is guard.node.orelse else "except"
    return f"under {name} {guard.node.lineno}"


def main(path: str, *names: str) -> None:
    path = os.path.abspath(path)
    project = Project(path, Source(path, read_text(path)))
    project.install()
    scope = project.open(path)
    for name in names:
        value = scope.value(name)
        print(f"{name} is not bound" if value is MISSING else f"{name} = {value!r}")
    print(dump(scope), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
