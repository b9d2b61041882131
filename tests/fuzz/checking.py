"""Runs a whole check with a stand-in for nvcc, which is a hundred times quicker and accepts what nvcc would not."""

import re
from pathlib import Path
from unittest import mock

import ptxlint
from ptxlint.core.errors import UsageError
from ptxlint.core.settings import FORMATS
from ptxlint.toolchain.compiler_output import Compiled, CompileError, SearchPath
from ptxlint.toolchain.process import ToolResult
from tests.engine.project import HEAD, entry

_BUGS = re.compile(r"internal error|Traceback|no answer|was killed|out of memory|not compiled within")


def _compile(command):
    """Each kernel gets one uncoalesced store, on its second line."""
    text = Path(command.source).read_text(encoding="utf-8", errors="replace")
    if text.count("{") != text.count("}"):
        raise CompileError(ToolResult(1, "", f'{command.source}({text.count(";")}): error: expected a "}}"'))
    heads = re.finditer(r"__global__\s+void\s+([A-Za-z]\w*)\s*\(", text, re.ASCII)
    lines = {head[1]: text.count("\n", 0, head.start()) + 1 for head in heads}
    entries = (entry(name, [(f".loc 1 {line + 1} 5", 128)], f".loc 1 {line} 0") for name, line in lines.items())
    ptx = f'{HEAD}{"".join(entries)}.file 1 "{command.source}"\n'
    return Compiled(ptx, command.arch, [command.source], SearchPath((), ()), f'# 1 "{command.source}"\n{text}')


def check_files(files, **options):
    """Writes `files` and checks the first. Gives the report, or None if the settings or the baseline are refused."""
    for name, text in files.items():
        Path(name).write_bytes(text.encode(errors="replace"))
    with mock.patch("ptxlint.inputs.cuda.loader.compile_cuda", _compile):
        try:
            report = ptxlint.check(next(iter(files)), **{"ptxas": "off", "cache": False, "timeout": 15, **options})
        except UsageError:
            return None
    assert_no_bug(report, FORMATS[:-1])
    return report


def assert_no_bug(report, formats):
    said = [each.message for each in (*report.errors, *report.notices)]
    assert not (bugs := list(filter(_BUGS.search, said))), bugs
    for format in formats:
        ptxlint.render(report, format).encode()
