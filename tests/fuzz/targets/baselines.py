"""A baseline is applied and then rewritten. What was written must read back, and under its own root hide all."""

import json
from pathlib import Path

from tests.engine.project import FAULTY, ptx_of
from tests.fuzz.checking import check_files
from tests.fuzz.damage import damaged_json

_SOURCE = FAULTY + FAULTY.replace("scale", "other").replace("b[i]", "a[i * 32]")
_FILES = {"k.ptx": ptx_of(_SOURCE, "k.cu"), "k.cu": _SOURCE}
_ENTRY = {"path": "k.cu", "function": "scale", "rule": "uncoalesced-access", "code": "a[i * 32] = 1;"}
_WORDS = ("...", ".../", "-", "k.ptx", "k.cu", "other", "scale", "note", "error", "<float>", "::")


def seeds():
    early = _ENTRY | {"severity": "warning", "context": "5f0c1b7e", "inputs": ["k.ptx"]}
    late = early | {"kernels": ["scale"], "estimated": True}
    moved = late | {"path": "old/k.cu", "function": "before", "inputs": ["old/k.cu", "k.ptx"], "library": True}
    lists = ([early], [late, late | {"function": "other"}, moved], [early, late, early | {"code": "st.global.u32"}])
    return [json.dumps({"ptxlint-baseline": 1, "root": ".", "entries": entries}) for entries in lists]


def mutated(text, random):
    return damaged_json(text, random, _WORDS)


def check(text):
    if check_files({**_FILES, "b.json": text}, baseline="b.json"):
        assert check_files(_FILES, write_baseline="b.json")
        assert check_files(_FILES, baseline="b.json").findings == [] or '"root": "."' not in text
    else:
        assert Path("b.json").read_bytes() == text.encode()
