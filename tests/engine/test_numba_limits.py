"""No variant or launch of a Numba kernel is dropped in silence."""

from pathlib import Path

from ptxlint.core.errors import LimitError
from tests.engine.project import RULE, check, write
from tests.engine.test_numba import HALVE, HEAD, checked

FILL = "@cuda.jit('void(float32[::1], int64)')\ndef fill(a, n):\n    a[cuda.grid(1)] = n\n"
FACTORY = """
def make(step):
    @cuda.jit('void(float32[::1])')
    def pick(a):
        a[cuda.grid(1) * step] = 1
    return pick
"""


def rules(report):
    return [finding.rule for finding in report.findings if finding.severity != "note"]


def test_the_fifth_set_of_types_is_checked():
    dtypes = ("float64", "int64", "int32", "int16", "float32")
    launches = "".join(f"halve[1, 64](np.zeros(64, np.{dtype}))\n" for dtype in dtypes)
    assert rules(checked(f"@cuda.jit\n{HALVE}{launches}", select="fp64-promotion")) == ["fp64-promotion"]


def test_the_last_of_many_blocks_in_a_loop_is_judged():
    host = f"def run(a):\n    for t in {(*range(32, 1025, 32), 2048)}:\n        fill[1, t](a, 0)"
    assert rules(checked(FILL + host, select="launch-limit")) == ["launch-limit"]


def test_loops_over_a_scalar_do_not_hide_the_block():
    host = (
        "for t in (64, 2048):\n    for i in range(16):\n        for j in range(16):\n            fill[1, t](a, i + j)"
    )
    report = checked(FILL + host, select="launch-limit")
    assert (rules(report), report.skipped) == (["launch-limit"], [])


def test_too_many_configurations_are_named():
    loops = "for x in range(16):\n    for y in range(16):\n        for z in range(16):\n"
    report = checked(f"{FILL}{loops}            fill[1, (x + 1, y + 1, z + 1)](a, 0)", select=RULE, strict=True)
    assert (["launches may be missed" in each.reason for each in report.skipped], report.exit_code) == ([True], 2)


def test_a_launch_in_the_kernels_file_does_not_hide_one_beside_it():
    write("main.py", "from k import fill\nfill[1, 2048](a, 0)")
    assert rules(checked(FILL + "fill[1, 1](a, 0)", select="launch-limit")) == ["launch-limit"]


def test_a_factorys_call_beside_its_file_is_checked_too():
    write("main.py", "from k import make\nmake(32)")
    assert rules(checked(FACTORY + "make(1)", select=RULE)) == [RULE]


def test_the_last_of_many_calls_of_a_factory_is_checked():
    report = checked(FACTORY + "make(1)\n" * 20 + "make(32)", select=RULE)
    assert (rules(report), report.skipped) == ([RULE], [])


def test_a_call_of_a_factory_with_an_unknown_argument_is_named():
    report = checked(FACTORY + "make(1)\ndef later(step):\n    make(step)", select=RULE, strict=True)
    assert (["one of the calls" in each.reason for each in report.skipped], report.exit_code) == ([True], 2)


def test_kernels_that_differ_only_in_a_distant_callee_are_both_checked():
    chain = "".join(f"    f{n + 1} = cuda.jit(device=True)(lambda i: f{n}(i))\n" for n in range(6))
    text = FACTORY.replace("    @cuda", f"    f0 = cuda.jit(device=True)(lambda i: i * step)\n{chain}    @cuda")
    Path("k.py").write_text(HEAD + text.replace("cuda.grid(1) * step", "f6(cuda.grid(1))") + "make(1)\nmake(32)")
    assert rules(check("k.py", select=RULE)) == [RULE]


def test_a_kernel_that_no_rule_could_check_is_not_counted(monkeypatch):
    def fail(*_):
        raise LimitError("too large")

    monkeypatch.setattr("ptxlint.engine.check.unit.diagnose", fail)
    report = checked(FILL, jobs=1)
    assert (report.kernels, ["too large" in error.message for error in report.errors]) == ([], [True])
