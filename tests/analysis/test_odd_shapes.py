"""The analyses behind the rules about speed finish on code that is unusually long, or oddly written."""

import pytest

from ptxlint.analysis.ir.blends import blend_of
from ptxlint.analysis.patterns.speculation import chain_from
from ptxlint.analysis.patterns.stack import find_local_arrays
from ptxlint.execute.slices import kernel_alone
from tests.rules.snippets import BY_PARAMETER, LOAD, ODD, POSITIVE, STORE, loop, when
from tests.support import findings, kernel

ONE, ZERO = "0f3F800000", "0f00000000"


@pytest.mark.parametrize(("inversions", "is_blend"), [(1, True), (2, False), (2001, True)])
def test_a_flag_may_be_inverted_any_number_of_times(inversions, is_blend):
    flag = f"{POSITIVE} selp.f32 %f2, {ONE}, {ZERO}, %p1; mov.f32 %f3, %f2;"
    inverted = f"sub.f32 %f3, {ONE}, %f3;\n" * inversions
    made = kernel(LOAD + flag + inverted + "mul.f32 %f4, %f2, %x; fma.rn.f32 %f1, %f3, %f1, %f4;" + STORE)
    assert (blend_of(made.values_of("fma")[0]) is not None) == is_blend


def test_an_array_that_is_read_back_from_its_end_keeps_its_size():
    depot = ".local .align 4 .b8 __local_depot0[16]; mov.u64 %rd5, __local_depot0;"
    filled = "".join(f"st.local.u32 [%rd5+{4 * index}], {index + 1};" for index in range(4))
    summed = loop("add.s64 %rd6, %rd6, -4; ld.local.f32 %f2, [%rd6]; add.f32 %f1, %f1, %f2;")
    body = LOAD + depot + filled + "add.u64 %rd6, %rd5, 16;" + summed + STORE
    assert [array.size for array in find_local_arrays(kernel(body))] == [16]
    assert len(findings(body, "local-memory")) == 1


@pytest.mark.parametrize(("tests", "in_chain"), [(10, 10), (200, 64)])
def test_a_very_long_series_of_tests_is_cut_into_chains(tests, in_chain):
    skips = (f"ld.global.f32 %f1, [%a+{4 * index}]; {POSITIVE} @%p1 bra END;\n" for index in range(tests))
    made = kernel("".join(skips) + STORE + "END:\n")
    head = next(block for block in made.graph.blocks if block.condition)
    assert len(chain_from(made, head).operands) + 1 == in_chain


def test_the_accesses_under_a_block_are_those_that_it_dominates():
    made = kernel(LOAD + when(ODD, STORE + when(BY_PARAMETER, LOAD, label="INNER"), loop(LOAD + STORE)) + STORE)
    for block in made.graph.blocks:
        dominated = {access.value for access in made.accesses if block.dominates(access.value.block)}
        assert {access.value for access in made.accesses_under(block)} == dominated


def test_the_order_of_a_kernels_variables_follows_from_its_code():
    """Their addresses decide which sectors collide in the model of L1, and so the last digit of a cost."""
    names = [f"table{index}" for index in range(12)]
    declared = "".join(f".global .f32 {name};" for name in names)
    made = kernel("".join(f"ld.global.f32 %f1, [{name}];" for name in names) + STORE, before=declared)
    assert list(kernel_alone(made.module, made.function, made.body).variables) == names[::-1]
