"""`shared-race` against an oracle that runs a generated kernel's threads in different orders.

`python -m tests.soundness.test_races FIRST END` prints the counts for a range of seeds.
"""

import sys
from collections import Counter
from random import Random

import pytest

import ptxlint
from tests.soundness.schedules import DeadlockError, races, run
from tests.soundness.sharing import generate


def judge(seed):
    """Raises AssertionError for an error that is no real race, and for a warning in a kernel that has none."""
    text, threads = generate(seed)
    real = [race for race in races(text, threads, Random(seed)) if not race.is_benign]
    witnesses = {frozenset((f"thread {side.thread}", side.line) for side in race) for race in real}
    pairs = {frozenset(side.line for side in race) for race in real}
    report = ptxlint.check_ptx(text, select=["shared-race"], ptxas="off")
    assert not report.errors
    count, named = Counter(), set()
    for finding in report.findings:
        sides = finding.evidence[0].race[:2]
        is_real = frozenset((side.thread, side.frame.line) for side in sides) in witnesses
        assert is_real or (real and finding.severity != "error"), f"seed {seed}: {finding.evidence[0].text}"
        count[f"{'real' if is_real else 'false'} {finding.severity}s"] += 1
        named.add(frozenset(side.frame.line for side in sides))
    count["racy kernels" if real else "race-free kernels"] += 1
    count["racy kernels found"] += bool(pairs & named)
    count["racing pairs of lines"] += len(pairs)
    count["racing pairs named"] += len(pairs & named)
    count["racing pairs with a line named"] += sum(any(pair & other for other in named) for pair in pairs)
    return count


def test_each_error_is_a_real_race_and_nearly_all_racy_kernels_get_one():
    count = sum(map(judge, range(60)), Counter())
    assert min(count["real errors"], count["race-free kernels"]) >= 15, count
    assert count["racy kernels found"] >= 0.95 * count["racy kernels"], count


def test_two_stores_of_one_constant_do_not_race_because_an_atomic_came_between_them():
    assert judge(82)["racy kernels found"]


def kernel(body):
    lines = ["mov.u32 %t, %tid.x;", "shl.b32 %own, %t, 2;", *(f"{line.strip()};" for line in body.split(";"))]
    return "\n".join([".visible .entry kernel()", *lines, "ret;"])


def exchange(distance, between):
    return f"xor.b32 %other, %own, {4 * distance}; st.shared.u32 [%own], %t; {between}; ld.shared.u32 %x, [%other]"


@pytest.mark.parametrize(
    ("body", "is_racy"),
    [
        (exchange(32, "mov.u32 %x, 0"), True),
        (exchange(1, "mov.u32 %x, 0"), True),
        (exchange(0, "mov.u32 %x, 0"), False),
        (exchange(32, "bar.sync 0"), False),
        (exchange(32, "bar.warp.sync -1"), True),
        (exchange(16, "bar.warp.sync -1"), False),
        (exchange(16, "and.b32 %s, %t, 16; shl.b32 %m, 0xFFFF, %s; bar.warp.sync %m"), True),
        (exchange(8, "and.b32 %s, %t, 16; shl.b32 %m, 0xFFFF, %s; bar.warp.sync %m"), False),
        (exchange(1, "setp.ge.u32 %p, %t, 40; @%p ret; bar.sync 0"), False),
        ("atom.shared.add.u32 %x, [0], 1", False),
        ("atom.shared.add.u32 %x, [0], 1; ld.shared.u32 %x, [0]", True),
        ("st.shared.u32 [0], 7", False),
        ("st.shared.u32 [0], %t", True),
        ("st.shared.u8 [%t], %t", False),
    ],
)
def test_the_oracle_follows_the_isa(body, is_racy):
    assert any(not race.is_benign for race in races(kernel(body), 64, Random(0))) == is_racy


def test_the_oracle_sees_a_deadlock():
    with pytest.raises(DeadlockError):
        run(kernel("setp.eq.u32 %p, %t, 0; @%p bar.warp.sync -1; bar.sync 0"), range(32))


if __name__ == "__main__":
    for name, number in sorted(sum(map(judge, range(*map(int, sys.argv[1:]))), Counter()).items()):
        print(f"{number:6} {name}")
