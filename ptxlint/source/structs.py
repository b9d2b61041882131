"""Where a C or C++ struct is defined: in a file, or in a header that it includes by a path relative to itself."""

import functools
import os
import re

from ptxlint.core.finding import Frame
from ptxlint.core.sources import Sources
from ptxlint.source.syntax import parsed

_INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')
_MOST_FILES = 64
_STRUCTS = ("struct_specifier", "class_specifier")


def find_struct(sources: Sources, path: str, name: str) -> Frame | None:
    """None unless the nearest file that defines `name` does so exactly once."""
    paths = [path]
    for current in paths:
        lines = sources.lines(current) or []
        if places := _definitions("\n".join(lines), name):
            return Frame(current, *places[0]) if len(places) == 1 else None
        for include in filter(None, map(_INCLUDE.match, lines)):
            header = os.path.normpath(os.path.join(os.path.dirname(current), include[1]))
            if header not in paths and len(paths) < _MOST_FILES:
                paths.append(header)
    return None


@functools.lru_cache(maxsize=_MOST_FILES)
def _definitions(text: str, name: str) -> list[tuple[int, int]]:
    """The line and column of each `struct` keyword that opens a body with this name, or with this typedef."""
    if name not in text:
        return []
    places = set()
    for node in parsed(text).nodes_at(rb"\b%b\b" % re.escape(name).encode()):
        struct = node.parent
        if struct is not None and struct.type == "type_definition":
            struct = struct.child_by_field_name("type")
        if struct is not None and struct.type in _STRUCTS and struct.child_by_field_name("body"):
            places.add((struct.start_point.row + 1, struct.start_point.column + 1))
    return sorted(places)
