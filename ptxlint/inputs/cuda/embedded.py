"""CUDA C++ that is part of another file, such as a Python string or a notebook's cell.

The code is compiled from a scratch folder as any file is. Then each position in the results is moved to where its line
was written. `#line` would not do: it cannot stand inside a comment or a continued line.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.c import flags
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.cuda.loader import load_generated
from ptxlint.inputs.unit import Dependency, KernelHints, Loaded, Remark, Skip, Unit

_FILE = re.compile(r'^[ \t]*\.file\s+(\d+)\s+"((?:[^"\\\n]|\\.)*)".*$', re.MULTILINE)
_POSITION = re.compile(r"(\.loc\s+|inlined_at\s+)(\d+)\s+(\d+)\s+(\d+)")
_OLD_STANDARDS = ("-std=c++03", "-std=c++11", "-std=c++14")


class Written(NamedTuple):
    """Where one line of the code stands."""

    path: str
    """Absolute."""
    line: int
    shift: int | None = None
    """What to add to a column. None if the line was not written as it is compiled."""


class Text(NamedTuple):
    code: str
    lines: Sequence[Written]


def load_embedded(
    input: str, files: Mapping[str, Text], options: Iterable[str], settings: Settings, last_folder: str | None = None
) -> list[Loaded]:
    """Compiles the first of `files`, which may include the others by their names. Raises InputError.

    `options` are those that the program itself gives to nvcc or NVRTC. `last_folder` is searched after all others,
    and its headers are a library's.
    """
    kept = code_deciding_flags(options, input)
    kept += [f"-idirafter={last_folder}"] if last_folder else []
    with tempfile.TemporaryDirectory(prefix="ptxlint-") as folder:
        scratch = _Scratch(os.path.realpath(folder), files)
        try:
            results = list(load_generated(input, next(iter(scratch.texts)), [f"-I{scratch.folder}", *kept], settings))
        except SourceError as error:
            message = scratch.in_message(str(error)).removeprefix(f"{input}: does not compile: ")
            frame = error.frame and scratch.frame(error.frame)
            raise SourceError(message, error.missing_header, error.reason).at(frame) from None
    return [moved for each in results if (moved := scratch.moved(each))]


def code_deciding_flags(options: Iterable[str], input: str) -> list[str]:
    """Only what is known to decide the code is kept, so no option can make nvcc write a file or start a program."""
    folder = os.path.dirname(os.path.abspath(input))
    given = [each for each in flags.read_options(options, folder, is_nvcc=True) if not _may_name_a_program(each)]
    # The toolkit's own headers now need C++17, and the architecture in a script is that of its author's machine.
    kept = [each for each in flags.device_flags(given) if each not in _OLD_STANDARDS]
    return kept + [f"-Xptxas={each}" for each in flags.ptxas_options(each for each in given if each.name == "-Xptxas")]


def _may_name_a_program(option: flags.Option) -> bool:
    """`-ccbin` does. And gcc reads any options at all from the file in `-D @file`."""
    is_macro = option.name in ("-D", "-U")
    return option.name == "-ccbin" or (is_macro and not re.match(r"\s*\w", option.value or ""))


class _Scratch:
    def __init__(self, folder: str, files: Mapping[str, Text]) -> None:
        self.folder = folder
        self.texts: dict[str, Text] = {}
        for name, text in files.items():
            # Whatever its name, a file stays inside the folder.
            path = os.path.join(folder, os.path.normpath(os.sep + name).lstrip(os.sep))
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="utf-8", errors="replace") as file:
                file.write(text.code + "\n")
            self.texts[path] = text

    def moved(self, result: Loaded) -> Loaded | None:
        if isinstance(result, Unit):
            hints = {entry: self._moved_hints(own) for entry, own in result.hints.items()}
            return result._replace(text=self._in_ptx(result.text), hints=hints, find_launches=None)
        if isinstance(result, Skip):
            path, line, *_ = self.frame(Frame(result.path, result.line))
            return result._replace(path=path, line=line)
        if isinstance(result, Remark):
            return result._replace(message=self.in_message(result.message))
        return None if isinstance(result, Dependency) and result.path.startswith(self.folder) else result

    def _moved_hints(self, hints: KernelHints) -> KernelHints:
        launches = (launch._replace(frame=launch.frame and self.frame(launch.frame)) for launch in hints.launches)
        return hints._replace(launches=tuple(launches), has_open_launch=False)

    def in_message(self, message: str) -> str:
        def moved(path: str, line: int) -> str:
            frame = self.frame(Frame(path, line))
            return f"{shown_path(frame.path)}:{frame.line}"

        for path in self.texts:
            place = rf"(?:{re.escape(shown_path(path))}|{re.escape(path)}):(\d+)"
            message = re.sub(place, lambda match, path=path: moved(path, int(match[1])), message)  # type: ignore[misc]
        return message.replace(self.folder + os.sep, "")

    def frame(self, frame: Frame) -> Frame:
        if not (text := self.texts.get(os.path.normpath(frame.path))):
            return frame
        path, line, shift = text.lines[min(max(frame.line, 1), len(text.lines)) - 1]
        return Frame(path, line if frame.line else 0, frame.column + shift if frame.column and shift is not None else 0)

    def _in_ptx(self, ptx: str) -> str:
        old = {int(number): name for number, name in _FILE.findall(ptx)}
        old_numbers = [number for number, name in old.items() if os.path.normpath(name) in self.texts]
        new: dict[str, int] = {}

        def moved(position: re.Match[str]) -> str:
            file, line, column = map(int, position.groups()[1:])
            if file not in old_numbers:
                return position[0]
            frame = self.frame(Frame(old[file], line, column))
            return f"{position[1]}{new.setdefault(frame.path, max(old) + 1 + len(new))} {frame.line} {frame.column}"

        ptx = _FILE.sub(lambda file: "" if int(file[1]) in old_numbers else file[0], _POSITION.sub(moved, ptx))
        return ptx + "".join(f'\n.file {number} "{_escaped(path)}"' for path, number in new.items()) + "\n"


def _escaped(path: str) -> str:
    """As nvcc writes it."""
    return "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in os.fsencode(path)
    )
