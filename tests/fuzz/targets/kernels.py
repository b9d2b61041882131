"""The rules' own cases and the samples, damaged, through every rule. A comment on the first line states the launch."""

import re
from pathlib import Path

import ptxlint
from tests.fuzz import mutations
from tests.fuzz.checking import assert_no_bug
from tests.rules.snippets import SHARED
from tests.rules.test_cases import CASES
from tests.support import module

_LAUNCH = (
    ("block", ("1", "7", "33", "[3, 5, 7]", "[1, 1, 64]", "[1, 96]", "[32, 32]", "256")),
    ("grid", ("1", "2", "[1, 3, 5]", "2147483647", "[9999999999, 9999999999, 9999999999]")),
    ("shared-bytes", ("0", "1", "130", "49152", "1099511627776")),
)
_TYPES = ("pred", "b8", "u8", "s16", "f16", "bf16", "f16x2", "e4m3x2", "u32", "s32", "f32", "s64", "b64", "f64", "b128")
_PARTS = (
    (re.compile(r"(?<=\.)(?:[busf]\d+|pred)\b"), _TYPES),
    (re.compile(r"(?<=\.)(?:global|shared|local|param|const)\b"), ("global", "shared", "local", "const", "shared.v4")),
    (re.compile(r"(?<=[\[ ])\d+(?=[\];,])"), ("0", "1", "3", "-4", "65", "1073741824", "9223372036854775807")),
    (re.compile(r"%n?(?:tid|ctaid)\.[xyz]"), ("%tid.y", "%tid.z", "%laneid", "%nctaid.x", "%clock64", "%lanemask_lt")),
    (
        re.compile(r"\b(?:add|sub|mul|and|xor|or|shl|shr|div|rem|min|max)\b"),
        ("div", "rem", "shl", "shr", "sub", "mul.hi", "mul.wide", "mul24.lo", "add.sat", "add.cc", "copysign"),
    ),
)


def seeds():
    cases = [case for cases in CASES.values() for case in cases.values()]
    texts = [
        module(case.body, case.options.get("before", SHARED), case.options.get("directives", "")) for case in cases
    ]
    samples = sorted(Path(__file__).parents[3].glob("samples/*/bad.cu.ptx"))
    return [re.sub(r";\s*", ";\n\t", text) for text in texts] + [sample.read_text() for sample in samples]


def mutated(text, random):
    launch, text = re.fullmatch(r"(//\{.*\n|)((?s:.*))", text).groups()
    if random.randrange(4) == 0:
        stated = (f"{key} = {random.choice(values)}" for key, values in _LAUNCH if random.randrange(3))
        launch = f"//{{{', '.join(stated)}}}\n"
    return launch + _damaged(text, random)


def _damaged(text, random):
    if random.randrange(3) == 0 and "\n\t" in text:
        return mutations.mutated(text, random)
    for pattern, words in random.sample(_PARTS, random.choice([1, 2])):
        # The start of a module is mostly declarations.
        if places := list(pattern.finditer(text)):
            place = places[max(random.randrange(len(places)) for _ in range(3))]
            text = text[: place.start()] + random.choice(words) + text[place.end() :]
    return text


def check(text):
    stated, name = re.match(r"//(\{.*)", text), re.search(r"\.entry (\w+)", text)
    Path("launch.toml").write_text(f"kernels.{name[1]} = {stated[1]}" if stated and name else "")
    report = ptxlint.check_ptx(text, ptxas="off", min_severity="note", include_libraries=True, config="launch.toml")
    assert_no_bug(report, ["text"])
