"""Proposes fixes for a cause that is placed by hand, with no compiler."""

import os
from pathlib import Path

import pytest

from ptxlint.core.finding import Finding, Frame, Origin, Severity
from ptxlint.core.report import Report
from ptxlint.engine.config.files import Configuration
from ptxlint.engine.triage.causes import with_causes
from ptxlint.fix.draft import NoFixError
from ptxlint.fix.propose import proposals


def cause_in(remedy, source, name="k.cu", encoding="utf-8"):
    """`§` marks the cause's position."""
    before = source[: source.index("§")].replace("\r\n", "\n").replace("\r", "\n")
    frame = Frame(name, before.count("\n") + 1, len(before.rpartition("\n")[2].encode()) + 1 if ".cu" in name else 0)
    Path(name).write_bytes(source.replace("§", "").encode(encoding))
    origin = Origin(frame, "key", "", "", remedy=remedy)
    finding = Finding("bank-conflict", Severity.WARNING, "", "", name, ("k",), *frame[:3], origin=origin)
    [cause] = with_causes(Report(findings=[finding])).causes
    return cause


def drafts(remedy, source, name="k.cu", encoding="utf-8"):
    try:
        return proposals(cause_in(remedy, source, name, encoding), Configuration({}))
    except NoFixError as error:
        assert error.__cause__ is None, "a fixer failed"
        return []


def refusal(remedy, source, name="k.cu"):
    with pytest.raises(NoFixError) as raised:
        proposals(cause_in(remedy, source, name), Configuration({}))
    return str(raised.value)


def fixed(remedy, source, name="k.cu", encoding="utf-8", draft=0):
    found = drafts(remedy, source, name, encoding)
    return found[draft].contents[os.path.realpath(name)].decode(encoding) if found else None


def kernel(body, before=""):
    return f"{before}__global__ void k(float* a, const int* rows, int n, float x)\n{{\n    {body}\n}}\n"


def numba(body, before=""):
    return f"import math\nfrom numba import cuda, float32\n{before}\n@cuda.jit\ndef k(a, n, x):\n    {body}\n"
