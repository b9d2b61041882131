"""The control-flow graph and SSA form, against their printed dumps."""

import ast
from inspect import cleandoc
from pathlib import Path
from typing import get_args

import pytest

import ptxlint
from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.inline import inline_calls
from ptxlint.analysis.ir.predicates import comparisons, implied_terms
from ptxlint.analysis.ir.values import Op
from ptxlint.analysis.ir.walk import walk
from ptxlint.ptx.reader import read_module
from tests.analysis.dump import dump_graph, dump_values
from tests.support import HEAD


def code(body):
    module = read_module(f"{HEAD}.entry k(.param .u64 a) {{ ld.param.u64 %rd1, [a]; {body} ret; }}", "k.ptx")
    return Code(inline_calls(module, module.kernels[0]))


SHAPES = {
    "straight": (
        "mov.u32 %r1, 1;",
        """
        B0 -> B1, post-dominator B1
        B1 -> end, dominator B0
        """,
    ),
    "if": (
        "@%p1 bra END; mov.u32 %r1, 1; END:",
        """
        B0 -> B2 B1, post-dominator B2
        B1 -> B2, dominator B0, post-dominator B2
        B2 -> B3, dominator B0, post-dominator B3
        B3 -> end, dominator B2
        """,
    ),
    "if and else": (
        "@%p1 bra ELSE; mov.u32 %r1, 1; bra END; ELSE: mov.u32 %r1, 2; END:",
        """
        B0 -> B2 B1, post-dominator B3
        B1 -> B3, dominator B0, post-dominator B3
        B2 -> B3, dominator B0, post-dominator B3
        B3 -> B4, dominator B0, post-dominator B4
        B4 -> end, dominator B3
        """,
    ),
    "short circuit": (
        "@%p1 bra THEN; @!%p2 bra END; THEN: mov.u32 %r1, 1; END:",
        """
        B0 -> B3 B1, post-dominator B4
        B1 -> B2 B4, dominator B0, post-dominator B4
        B2 -> B3, dominator B1, post-dominator B3
        B3 -> B4, dominator B0, post-dominator B4
        B4 -> B5, dominator B0, post-dominator B5
        B5 -> end, dominator B4
        """,
    ),
    "early return": (
        "@%p1 ret; mov.u32 %r1, 1;",
        """
        B0 -> B2 B1, post-dominator B2
        B1 -> B2, dominator B0, post-dominator B2
        B2 -> end, dominator B0
        """,
    ),
    "trap": (
        "@%p1 trap; mov.u32 %r1, 1;",
        """
        B0 -> B3 B1, post-dominator B1
        B1 -> B2, dominator B0, post-dominator B2
        B2 -> end, dominator B1
        B3 -> end, dominator B0
        """,
    ),
    "unreachable code": (
        "bra END; mov.u32 %r1, 1; END:",
        """
        B0 -> B1, post-dominator B1
        B1 -> B2, dominator B0, post-dominator B2
        B2 -> end, dominator B1
        """,
    ),
    "do while": (
        "TOP: mov.u32 %r1, 1; @%p1 bra TOP;",
        """
        B0 -> B1, post-dominator B1
        B1 -> B1 B2, dominator B0, post-dominator B2, loop B1
        B2 -> B3, dominator B1, post-dominator B3
        B3 -> end, dominator B2
        """,
    ),
    "while with a break": (
        "TOP: @%p1 bra END; @%p2 bra END; bra TOP; END:",
        """
        B0 -> B1, post-dominator B1
        B1 -> B4 B2, dominator B0, post-dominator B4, loop B1
        B2 -> B4 B3, dominator B1, post-dominator B4, loop B1
        B3 -> B1, dominator B2, post-dominator B1, loop B1
        B4 -> B5, dominator B1, post-dominator B5
        B5 -> end, dominator B4
        """,
    ),
    "continue": (
        "TOP: @%p1 bra END; @%p2 bra TOP; mov.u32 %r1, 1; bra TOP; END:",
        """
        B0 -> B1, post-dominator B1
        B1 -> B5 B2, dominator B0, post-dominator B5, loop B1
        B2 -> B4 B3, dominator B1, post-dominator B4, loop B1
        B3 -> B4, dominator B2, post-dominator B4, loop B1
        B4 -> B1, dominator B2, post-dominator B1, loop B1
        B5 -> B6, dominator B1, post-dominator B6
        B6 -> end, dominator B5
        """,
    ),
    "nested loops": (
        "OUTER: mov.u32 %r1, 1; INNER: @%p1 bra INNER; @%p2 bra OUTER;",
        """
        B0 -> B1, post-dominator B1
        B1 -> B2, dominator B0, post-dominator B2, loop B1
        B2 -> B2 B3, dominator B1, post-dominator B3, loop B2 in loop B1
        B3 -> B1 B4, dominator B2, post-dominator B4, loop B1
        B4 -> B5, dominator B3, post-dominator B5
        B5 -> end, dominator B4
        """,
    ),
    "loops that share a header": (
        "TOP: @%p1 bra TOP; @%p2 bra TOP;",
        """
        B0 -> B1, post-dominator B1
        B1 -> B2, dominator B0, post-dominator B2, loop B1
        B2 -> B2 B3, dominator B1, post-dominator B3, loop B2 in loop B1
        B3 -> B1 B4, dominator B2, post-dominator B4, loop B1
        B4 -> B5, dominator B3, post-dominator B5
        B5 -> end, dominator B4
        """,
    ),
    "endless loop": (
        "TOP: @%p1 bra SKIP; mov.u32 %r1, 1; SKIP: bra TOP;",
        """
        B0 -> B1, post-dominator B1
        B1 -> B3 B2, dominator B0, post-dominator B3, loop B1
        B2 -> B3, dominator B1, post-dominator B3, loop B1
        B3 -> B1, dominator B1, loop B1
        """,
    ),
    "irreducible cycle": (
        "@%p1 bra B; A: mov.u32 %r1, 1; B: @%p2 bra A;",
        """
        B0 -> B2 B1, post-dominator B2
        B1 -> B5, dominator B0, post-dominator B5
        B2 -> B5 B3, dominator B0, post-dominator B3, irreducible
        B3 -> B4, dominator B2, post-dominator B4
        B4 -> end, dominator B3
        B5 -> B2, dominator B0, post-dominator B2
        """,
    ),
    "jump table": (
        "T: .branchtargets A, B; brx.idx %r1, T; A: ret; B: mov.u32 %r1, 1;",
        """
        B0 -> B1, post-dominator B1
        B1 -> B3 B2, dominator B0, post-dominator B5
        B2 -> B5, dominator B1, post-dominator B5
        B3 -> B4, dominator B1, post-dominator B4
        B4 -> B5, dominator B3, post-dominator B5
        B5 -> end, dominator B1
        """,
    ),
}
FORMS = {
    "copies are propagated": (
        "mov.u32 %r1, %tid.x; mov.u32 %r2, %r1; st.global.u32 [%rd1+4], %r2;",
        """
        B0:
          v0 = st.global.u32 [a+4], %tid.x
        """,
    ),
    "a join": (
        "mov.u32 %r1, 1; @%p1 bra END; mov.u32 %r1, 2; END: neg.s32 %r2, %r1;",
        """
        B0:
          if undefined B2 else B1
        B2:
          v0 = phi 1, 2
          v1 = neg.s32 v0
        """,
    ),
    "no phi that nothing reads": (
        "mov.u32 %r1, 1; @%p1 bra END; mov.u32 %r1, 2; END:",
        """
        B0:
          if undefined B2 else B1
        """,
    ),
    "a negated branch": (
        "@!%p1 bra END; neg.s32 %r2, 1; END:",
        """
        B0:
          if undefined B1 else B2
        B1:
          v0 = neg.s32 1
        """,
    ),
    "a loop and a use after it": (
        "mov.u32 %r1, 0; TOP: add.s32 %r1, %r1, 1;setp.lt.s32 %p1, %r1, 9; @%p1 bra TOP; neg.s32 %r2, %r1;",
        """
        B1:
          v0 = phi 0, v1
          v1 = add.s32 v0, 1
          v2 = setp.lt.s32 v1, 9
          if v2 B1 else B2
        B2:
          v3 = neg.s32 exit(v1)
        """,
    ),
    "a guarded write": (
        "mov.u32 %r1, 1; @!%p1 add.s32 %r1, %r1, 2; neg.s32 %r2, %r1;",
        """
        B0:
          v0 = not.pred undefined
          v1 = add.s32 1, 2 if v0
          v2 = selp v1, 1, v0
          v3 = neg.s32 v2
        """,
    ),
    "a combined comparison": (
        "setp.lt.and.s32 %p2|%p3, %tid.x, 4, %p1;",
        """
        B0:
          v0 = setp.lt.and.s32 %tid.x, 4
          v1 = not.pred v0
          v2 = and.pred v0, undefined
          v3 = and.pred v1, undefined
        """,
    ),
    "a vector load": (
        "ld.global.v2.u32 {%r1, %r2}, [%rd1];",
        """
        B0:
          v0 = ld.global.v2.u32 [a]
          v1 = part 0 of v0
          v2 = part 1 of v0
        """,
    ),
    "two addresses": (
        "cp.async.ca.shared.global [%r1+4], [%rd1+-8], 4;",
        """
        B0:
          v0 = cp.async.ca.shared.global [undefined+4], [a-8], 4
        """,
    ),
    "too few operands": (
        "add.s32 %r1, 1;",
        """
        B0:
          v0 = unknown 1
        """,
    ),
    "an opcode named like a value": (
        "phi.b32 %r1, 1;",
        """
        B0:
          v0 = phi.b32 1
        """,
    ),
}


@pytest.mark.parametrize(("body", "expected"), SHAPES.values(), ids=SHAPES)
def test_graph(body, expected):
    assert dump_graph(code(body).graph) == cleandoc(expected)


@pytest.mark.parametrize(("body", "expected"), FORMS.values(), ids=FORMS)
def test_values(body, expected):
    assert dump_values(code(body)) == cleandoc(expected)


def test_an_unknown_opcode_cannot_pass_for_a_phi():
    assert [value.op for value in code("phi.b32 %r1, 1;").ssa.values] == ["unlisted"]


TESTS = "setp.lt.s32 %p1, %tid.x, 1; setp.gt.s32 %p2, %tid.y, 2;"


@pytest.mark.parametrize(
    ("logic", "holds", "expected"),
    [
        ("and.pred %p3, %p1, %p2;", True, [("lt", True), ("gt", True)]),
        ("and.pred %p3, %p1, %p2;", False, [("", False)]),
        ("or.pred %p3, %p1, !%p2;", False, [("lt", False), ("gt", True)]),
        ("or.pred %p4, %p1, %p2; xor.pred %p3, %p4, 1;", True, [("lt", False), ("gt", False)]),
        ("xor.pred %p3, %p1, %p2;", True, [("", True)]),
    ],
)
def test_what_a_predicate_implies(logic, holds, expected):
    condition = code(TESTS + logic).ssa.values[-1]
    assert [(test.opcode.comparison, truth) for test, truth in implied_terms(condition, holds)] == expected
    assert {test.opcode.comparison for test in comparisons(condition)} == {"lt", "gt"}


@pytest.mark.parametrize(("limit", "expected"), [(4, 4), (100, 11)])
def test_a_walk_meets_each_value_once_and_stops_at_its_limit(limit, expected):
    last = code("mov.u32 %r1, %tid.x;" + "add.s32 %r1, %r1, %r1;" * 10).ssa.values[-1]
    assert len(list(walk([last], lambda value: value.args, limit))) == expected


def test_each_name_that_an_op_is_looked_for_in_exists():
    """mypy rejects `op == "typo"`, but lets `op in ("add", "typo")` pass."""
    listed = set()
    for path in Path(ptxlint.__file__).parent.glob("analysis/**/*.py"):
        if path.parent.name == "guards":  # Its operators are the source's, and not the PTX's.
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Compare) and getattr(node.left, "attr", getattr(node.left, "id", "")) == "op":
                items = getattr(node.comparators[0], "elts", ())
                listed |= {item.value for item in items if isinstance(item, ast.Constant)}
    assert len(listed) > 30
    assert listed <= set(get_args(Op))
