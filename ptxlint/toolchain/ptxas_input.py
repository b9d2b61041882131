"""Makes PTX acceptable to ptxas without moving a line, and chooses the architecture to assemble it for."""

import re
from collections.abc import Collection
from typing import NamedTuple

_GAP = rb"(?:\s|//[^\n]*+|/\*.*?\*/)*+"
_HEADER = re.compile(
    rb"%b\.version%b(?P<version>\d+\.\d+)%b\.target%b(?P<target>\w++(?:%b,%b\w++)*+)" % ((_GAP,) * 6), re.DOTALL
)
_ARCHITECTURE = re.compile(r"(?:sm|compute)_(\d+)([af]?)")
_LINE_MARKER = re.compile(rb'#[ \t]*(?:line[ \t]+)?\d+[ \t]+"[^"\n]*"[ \t\d]*')
_FILE_WITH_FOLDER = re.compile(rb'(\.file[ \t]+\d+[ \t]+)"(?:[^"\\\n]|\\.)*+"[ \t]*(?=")')
_RENAMED = {101: 110}  # By CUDA 13.


class Architecture(NamedTuple):
    number: int
    suffix: str = ""
    """`a` for the features of this one architecture, `f` for those of its family."""

    def __str__(self) -> str:
        return f"sm_{self.number}{self.suffix}"

    def runs(self, target: "Architecture") -> bool:
        """Whether ptxas assembles PTX of that `.target` for this architecture."""
        if target.suffix == "a":
            return self == target
        return self.number >= target.number and (not target.suffix or self.number // 10 == target.number // 10)

    def nearest(self, numbers: Collection[int]) -> "Architecture":
        """Itself, else the next newer one, which has all its plain features, else the newest."""
        if self.number in numbers:
            return self
        newer = [number for number in numbers if number > self.number]
        return Architecture(min(newer)) if newer else Architecture(max(numbers), self.suffix)


def find_architecture(text: str) -> Architecture | None:
    match = _ARCHITECTURE.search(text)
    return Architecture(_RENAMED.get(int(match[1]), int(match[1])), match[2]) if match else None


class PtxasInput:
    def __init__(self, text: str) -> None:
        """Raises ValueError unless the text starts as PTX must."""
        data = text.removeprefix("\ufeff").rstrip("\0 \t\r\n").encode("ascii", "replace")
        # ptxas would number the lines after a marker as the marker says.
        self._data = _FILE_WITH_FOLDER.sub(rb"\1", _LINE_MARKER.sub(b"", data))
        header = _HEADER.match(self._data)
        target = header and find_architecture(header["target"].decode())
        if not header or not target:
            raise ValueError("it does not start with .version and .target")
        self._header = header
        self.target: Architecture = target

    def write(self, path: str, architecture: Architecture, version: str | None) -> None:
        """Saves the module, with a `.target` that `architecture` can run and, if given, another `.version`."""
        target = self._header["target"].decode()
        if not architecture.runs(self.target):
            target = _ARCHITECTURE.sub(str(architecture), target)
        # `debug` turns ptxas's optimiser off, and clang writes it for mere line tables. Every `if` would be a branch.
        target = re.sub(r",(\s*)debug\b|\bdebug(\s*),", r"\1\2", target)

        (version_start, version_end), (target_start, target_end) = map(self._header.span, ("version", "target"))
        data = memoryview(self._data)
        with open(path, "wb") as file:
            file.writelines([data[:version_start], version.encode() if version else data[version_start:version_end]])
            file.writelines([data[version_end:target_start], target.encode(), data[target_end:], b"\n"])
