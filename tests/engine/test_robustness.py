"""What must not change a result, and what must not cost one."""

import importlib
import json
import re
from pathlib import Path
from random import Random

import pytest

import ptxlint
from ptxlint.analysis.ir import budget
from ptxlint.rules.checks import CHECKS
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Checks
from tests.engine.project import FAULTY, RULE, bare_ptx, check, places, write
from tests.fuzz.checking import check_files
from tests.fuzz.mutations import internal_errors, mutated
from tests.rules.snippets import LOAD, SHARED, STORE, work
from tests.support import launched, module

SAMPLES = [
    path
    for path in sorted(Path(__file__).parents[2].glob("samples/*/bad.*.ptx"))
    if all_rules()[path.parent.name].family != "launch"  # Their faults are in the host code.
    and path.parent.name != "uninitialized-global"
]
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")


def said(text):
    report = ptxlint.check_ptx(text, ptxas="off", min_severity="note")
    assert not report.errors
    return [(each.rule, each.severity, each.line, each.message, each.fingerprint) for each in report.findings]


def renamed(text, random):
    names = sorted(set(re.findall(r"%(?:r|rd|rs|f|fd|p)\d+\b|\$L__BB\w+", text)))
    numbers = random.sample(range(10 * len(names)), len(names))
    new = {name: f"{name[0]}other{number}" for name, number in zip(names, numbers, strict=True)}
    return re.sub(r"[%$]\w+", lambda word: new.get(word[0], word[0]), text)


def reflowed(text, random):
    def blank(match):
        return match[0] + random.choice(["", " ", "\n", "\t\n ", " /* ; } */ "])

    lines = (line.partition("//")[0] for line in text.split("\n"))
    return "\n".join(line if line.lstrip().startswith(".") else re.sub(r"[,;]", blank, line) for line in lines)


@each_sample
def test_names_and_white_space_change_no_finding(sample):
    text, random = sample.read_text(), Random(1)
    assert said(text)
    assert said(renamed(text, random)) == said(reflowed(text, random)) == said(text)


def test_the_order_of_functions_changes_no_finding():
    texts = [sample.read_text() for sample in SAMPLES if sample.name == "bad.cu.ptx"]
    kernels = [re.search(r"^\.visible \.entry.*?^}", text, re.DOTALL | re.MULTILINE)[0] for text in texts]
    kernels = [kernel.replace(".loc\t1 ", f".loc\t{number} ") for number, kernel in enumerate(kernels, 100)]
    files = "".join(f'.file {100 + number} "{number}.cu"\n' for number in range(len(kernels)))
    head = ".version 8.0\n.target sm_90\n.address_size 64\n" + files
    expected = said(head + "\n".join(kernels))
    Random(1).shuffle(kernels)
    assert len(expected) >= 15
    assert said(head + "\n".join(kernels)) == expected


@each_sample
def test_damaged_ptx_is_never_an_internal_error(sample):
    for seed in range(8):
        assert internal_errors(mutated(sample.read_text(), Random(seed))) == [], seed


@pytest.mark.parametrize(
    "statement",
    [
        "phi.b32 %r1, %t, %n; cvt.rn.f32.u32 %f1, %r1; sin.approx.f32 %f1, %f1;",
        ".reg .v4 .f32 %v; st.shared.v4.f32 [tile], %v; ld.shared.f32 %f1, [tile+8];",
        "mov.u32 %r1, 0; L: add.s32 %r1, %r1, 1; st.global.u32 [%a], %r1; setp.ne.pred %p1, %r1, 99; @%p1 bra L;",
        "L: ld.global.f32 %f1, [%rd1]; bar.sync 0; st.global.f32 [%a], %f1; @%f1 bra L;",
        "ld.shared.pred %p1, [tile]; @%p1 ret; ld.global.b1 %p2, [%a]; @%p2 ret;",
    ],
)
def test_what_fuzzing_found(statement):
    assert internal_errors(module(LOAD + statement + STORE, SHARED)) == []


@pytest.mark.parametrize("name", ["kernels", "notebooks", "strings", "cuda_source", "settings", "baselines"])
def test_each_fuzzer_passes_a_short_run(name):
    target, random = importlib.import_module(f"tests.fuzz.targets.{name}"), Random(1)
    for _ in range(12):
        target.check(target.mutated(random.choice(target.seeds()), random))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("jobs = " + "9" * 5000, "a number that is too long"),
        ("block = " + "[" * 2000, "nested too deeply"),
        ("kernels.k.arguments.n = 0x" + "f" * 5000, "kernels: an integer has over 64 bits"),
        ("factories.f.arguments." + "a." * 2000 + "a = 1", "factories: values are nested over 32 deep"),
        (f"factories.f.arguments.n.python = '{'-' * 9000}1'", "is not a Python expression"),
        ("exclude = ['[z-a]']", "exclude: bad character range"),
        ("kernel = 'k{99999999999}'", "is not a regular expression"),
    ],
    ids=lambda text: text[:30],
)
def test_a_setting_that_python_cannot_hold_is_refused(text, cause):
    write("ptxlint.toml", text)
    with pytest.raises(ValueError, match=f"^ptxlint.toml.*{cause}"):
        check()


@pytest.mark.parametrize(("root", "path"), [(".", "\\ud83d"), ("\\u0000", "k.cu")])
def test_a_baseline_whose_paths_no_file_can_have_is_refused(root, path):
    entry = f'"path": "{path}", "function": "k", "rule": "{RULE}", "code": "", "severity": "note", "context": ""'
    write("b.json", f'{{"ptxlint-baseline": 1, "root": "{root}", "entries": [{{{entry}}}]}}')
    with pytest.raises(ValueError, match="not a sound baseline"):
        check(baseline="b.json")


def test_half_a_character_in_a_notebook_changes_no_finding():
    source = "%%cuda\n" + FAULTY.replace("{\n    int i = threadIdx.x;", "{ /* \ud83d */")
    report = check_files({"k.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": source}]})})
    assert places(report) == [(RULE, "k.ipynb", 3)]


@pytest.mark.parametrize(("kind", "name"), [("Code", "k.cu"), ("code", "\0.cu"), ("code", "."), ("code", "k" * 300)])
def test_a_cells_odd_kind_or_file_name_hides_no_kernel(kind, name):
    cell = {"cell_type": kind, "source": f"%%cuda -n {name}\n{FAULTY}"}
    report = check_files({"k.ipynb": json.dumps({"cells": [cell]})})
    assert places(report) == [(RULE, "k.ipynb", 3)]


def test_a_kernel_that_exhausts_its_budget_is_named_and_costs_no_other(monkeypatch):
    monkeypatch.setattr(budget, "ANALYSIS_STEPS", 3000)
    write("long.ptx", module(LOAD + work(3000) + STORE))
    write("short.ptx", bare_ptx("short"))
    report = check()
    assert (report.exit_code, [finding.kernels for finding in report.findings]) == (2, [("short",)])
    assert "kernel `k` was not checked" in report.errors[0].message


def test_an_overrun_in_one_analysis_keeps_the_other_findings(monkeypatch):
    def spend_it_all(kernel):
        kernel.budgets["stores"].spend(budget.ANALYSIS_STEPS + 1)

    monkeypatch.setattr("ptxlint.rules.select_store.find_write_backs", spend_it_all)
    report = ptxlint.check_ptx(bare_ptx("k"), ptxas="off")
    assert ([finding.rule for finding in report.findings], report.exit_code) == ([RULE], 2)
    assert report.errors[0].message.startswith("select-store did not check kernel `k`: the analysis of its stores")


def test_the_steps_spent_do_not_depend_on_earlier_kernels():
    def steps_left():
        made = launched(LOAD + STORE, block=(48, 1, 1))
        made.facts.lanes.of(made.kernel.accesses[0].base)
        return {subject: each._left for subject, each in made.kernel.budgets.items()}

    assert steps_left() == steps_left()


def test_a_fault_in_one_rule_costs_no_other(monkeypatch):
    monkeypatch.setitem(CHECKS, "bank-conflict", Checks(check_launch=lambda launched: 1 / 0))
    report = ptxlint.check_ptx(bare_ptx("k"), ptxas="off")
    assert ([finding.rule for finding in report.findings], report.exit_code) == ([RULE], 2)
    assert re.search("bank-conflict did not check kernel `k`.*ZeroDivisionError.*--version", report.errors[0].message)


PYTHON = """\
from numba import cuda
@cuda.jit("void(float32[::1])")
def scale(a):
    a[cuda.grid(1) * 32] = 1
"""
SAVED = {
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "a BOM": lambda text: b"\xef\xbb\xbf" + text,
    "no final newline": lambda text: text.rstrip(),
    "a trailing NUL": lambda text: text + b"\0",
    "a Latin-1 comment": lambda text: text + (b"# caf\xe9\n" if b"numba" in text else b"// caf\xe9\n"),
}


@pytest.mark.parametrize(("name", "source"), [("ké rnel.CU", FAULTY), ("ké rnel.PY", PYTHON)], ids=["cuda", "numba"])
@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_source_gives_the_same_finding_however_it_was_saved(name, source, saved):
    write(f"my döcs/{name}", saved(source.encode()))
    report = check()
    assert (places(report), report.errors) == ([(RULE, f"my döcs/{name}", 4)], [])
