"""Pieces of PTX from which the rule tests build kernels, and the cases that each test file lists."""

from typing import NamedTuple

import pytest

from tests.support import severities

SHARED = ".shared .align 16 .b8 tile[16384];"


class Case(NamedTuple):
    body: str
    expected: str
    """The severities of the rule's findings, joined by spaces."""
    options: dict


def fires(severity, body, **options):
    return Case(body, severity, options)


def silent(body, **options):
    return Case(body, "", options)


def each_case(rules):
    """`rules` maps each rule's name to its cases by their names."""
    listed = [pytest.param(rule, case, id=f"{rule}: {name}") for rule in rules for name, case in rules[rule].items()]
    return pytest.mark.parametrize(("rule", "case"), listed)


def verdict(rule, case):
    return " ".join(severities(case.body, rule, **{"before": SHARED, **case.options}))


def address(number, array="%a", index="%i", scale=4):
    """Sets `%rd{number}`."""
    return f"mul.wide.s32 %rd{number}, {index}, {scale}; add.s64 %rd{number}, {array}, %rd{number};\n"


def shared(number, index, scale=4):
    """Sets `%r{number}` to an address in the tile."""
    return f"mov.u32 %r{number}, tile; mad.lo.s32 %r{number}, {index}, {scale}, %r{number};\n"


def around(*code):
    return LOAD + "\n".join(code) + STORE


def work(steps, operation="fma.rn.f32 %f1, %f1, %x, %x"):
    return f"{operation};\n" * steps


def when(test, then, otherwise="", label="L"):
    """`test` sets `%p1`."""
    if not otherwise:
        return f"{test}\n@!%p1 bra {label}_end;\n{then}\n{label}_end:\n"
    return f"{test}\n@!%p1 bra {label}_else;\n{then}\nbra {label}_end;\n{label}_else:\n{otherwise}\n{label}_end:\n"


def loop(body, start="0", step="add.s32 %r9, %r9, 1;", test="setp.lt.s32 %p9, %r9, %n;"):
    """The counter is `%r9`."""
    return f"mov.u32 %r9, {start};\nLOOP:\n{body}\n{step}\n{test}\n@%p9 bra LOOP;\n"


LOAD = address(1) + "ld.global.f32 %f1, [%rd1];\n"
"""Each lane's own float, in `%f1`."""
LOAD_INTEGER = address(2, "%b") + "ld.global.u32 %r2, [%rd2];\n"
"""Each lane's own integer, in `%r2`."""
STORE = address(3, "%c") + "st.global.f32 [%rd3], %f1;\n"

ODD = "and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, 1;"
ODD_WARP = "shr.u32 %r1, %t, 5; and.b32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 1;"
ODD_BLOCK = "mov.u32 %r1, %ctaid.x; and.b32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 1;"
IN_BOUNDS = "setp.lt.s32 %p1, %i, %n;"
LEADER = "setp.eq.u32 %p1, %lane, 0;"
POSITIVE = "setp.gt.f32 %p1, %f1, 0f00000000;"
BY_PARAMETER = "setp.gt.s32 %p1, %n, %m;"
BY_VOTE = "setp.gt.f32 %p2, %f1, 0f00000000; vote.sync.any.pred %p1, %p2, -1;"
