"""Gives the Line of a small text, as a check would."""

import os
import tempfile

from ptxlint.core.sources import Sources
from ptxlint.source.queries.files import SourceFiles
from ptxlint.source.queries.line import Line


def line_of(text, name="k.cu", is_c=False, number=None):
    """Unless `number` is given, ` @` marks the line to ask, and a text without that is asked its first."""
    number = number or text[: max(text.find(" @"), 0)].count("\n") + 1
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, name)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text.replace(" @", "") + "\n")
        return SourceFiles(Sources([folder])).line(path, number, is_c=is_c)


def in_c(body, before=""):
    return line_of(f"{before}\n__global__ void k() {{\n{body}{'' if ' @' in body else ' @'}\n}}")


def in_python(body):
    indented = body.replace("\n", "\n    ")
    return line_of(f"def k():\n    {indented}{'' if ' @' in body else ' @'}", "k.py")


def ask_everything(line):
    arguments = {"arrays": ["shared", "local"], "pointee": ["a", "n"], "annotation": ["a"], "starts_as_float32": ["a"]}
    for name in (name for name in vars(Line) if not name.startswith("_")):
        answer = getattr(line, name)
        if name in arguments:
            list(map(answer, arguments[name]))
        elif callable(answer):
            answer()
