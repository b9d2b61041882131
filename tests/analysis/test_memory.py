"""Addresses as sums, and which accesses may overlap."""

import pytest

from ptxlint.analysis.ir.parameters import Role, describe_parameters
from ptxlint.analysis.memory.aliasing import Overlap
from ptxlint.core.launch import Launch, Part, Slot
from ptxlint.rules import misaligned_access
from ptxlint.rules.registry import all_rules
from ptxlint.rules.severity import severity_of
from ptxlint.rules.wording import parameter_text
from tests.analysis.dump import dump_address
from tests.rules.snippets import address, loop
from tests.support import kernel, launched

READ = "ld.global.f32 %f1, [%rd4];"


def indexed(*steps):
    return "".join(steps) + address(4, index="%r3") + READ


ADDRESSES = {
    "the grid index": (address(4) + READ, "4*%ctaid.x*%ntid.x + 4*%tid.x + k_param_0"),
    "a constant": (indexed("sub.s32 %r3, %t, 3;"), "4*%tid.x + k_param_0 + -12"),
    "a literal above 2^31": (indexed("add.s32 %r3, %t, 0xFFFFFFFF;"), "4*%tid.x + k_param_0 + -4"),
    "terms that cancel": (indexed("add.s32 %r3, %t, %n; sub.s32 %r3, %r3, %t;"), "4*k_param_3 + k_param_0"),
    "an or into free bits": (indexed("shl.b32 %r3, %t, 2; or.b32 %r3, %r3, 3;"), "16*%tid.x + k_param_0 + 12"),
    "an or into used bits": (indexed("or.b32 %r3, %t, 3;"), "4*or@15 + k_param_0"),
    "an exact shift down": (indexed("shl.b32 %r3, %t, 3; shr.s32 %r3, %r3, 1;"), "16*%tid.x + k_param_0"),
    "a counter": (
        loop(indexed("mov.u32 %r3, %r9;"), "%t", "add.s32 %r9, %r9, %m; add.s32 %r9, %r9, 2;"),
        "4*%tid.x + 4*iterations(B1)*k_param_4 + 8*iterations(B1) + k_param_0",
    ),
    "a doubling": (loop(indexed("mov.u32 %r3, %r9;"), "1", "shl.b32 %r9, %r9, 1;"), "4*phi@B1 + k_param_0"),
}


@pytest.mark.parametrize(("body", "expected"), ADDRESSES.values(), ids=ADDRESSES)
def test_address(body, expected):
    made = kernel(body)
    assert dump_address(made.addresses, made.addresses.at(made.accesses[-1])) == expected


ARRAYS = """.shared .align 4 .b8 one[64], two[64];
.extern .shared .align 4 .b8 front[]; .extern .shared .align 4 .b8 back[];"""
OVERLAPS = {
    "one address": ("global.u32 %r1, [%a+4]", "global.u32 [%a+4]", Overlap.EXACTLY),
    "neighbours": ("global.u32 %r1, [%a]", "global.u32 [%a+4]", Overlap.NEVER),
    "a part": ("global.u64 %rd1, [%a]", "global.u32 [%a+4]", Overlap.PERHAPS),
    "another index": ("global.u32 %r1, [%a]", "global.u32 [%rd4]", Overlap.PERHAPS),
    "two pointers": ("global.u32 %r1, [%a]", "global.u32 [%b]", Overlap.IF_ARRAYS_DO),
    "two spaces": ("global.u32 %r1, [%a]", "shared.u32 [%n]", Overlap.NEVER),
    "two variables": ("shared.u32 %r1, [one]", "shared.u32 [two]", Overlap.NEVER),
    "two extern arrays": ("shared.u32 %r1, [front+4]", "shared.u32 [back+4]", Overlap.EXACTLY),
    "two extern arrays, apart": ("shared.u32 %r1, [front]", "shared.u32 [back+4]", Overlap.NEVER),
    "a static and an extern array": ("shared.u32 %r1, [one]", "shared.u32 [back]", Overlap.NEVER),
}


@pytest.mark.parametrize(("load", "store", "expected"), OVERLAPS.values(), ids=OVERLAPS)
def test_overlap(load, store, expected):
    made = kernel(f"{address(4)} ld.{load}; st.{store}, %t;", before=ARRAYS)
    assert made.aliasing.overlap(*made.accesses) is expected


@pytest.mark.parametrize(("space", "expected"), [("shared", Overlap.EXACTLY), ("local", Overlap.NEVER)])
def test_a_function_has_one_shared_array_but_a_local_one_for_each_call(space, expected):
    helper = f".func f() {{ .{space} .align 4 .b8 scratch[4]; st.{space}.u32 [scratch], 1; ret; }}"
    made = kernel("call f; call f;", before=helper)
    assert made.aliasing.overlap(*made.accesses) is expected


@pytest.mark.parametrize(
    ("between", "expected"),
    [("", 0), ("st.global.u32 [%b], %t;", 1), ("bar.sync 0;", None), ("cp.async.wait_all;", None)],
)
def test_the_stores_between_two_accesses(between, expected):
    made = kernel(f"ld.global.u32 %r1, [%a]; {between} ld.global.u32 %r2, [%a];")
    stores = made.aliasing.stores_between(made.accesses[0], made.accesses[-1])
    assert (None if stores is None else len(stores)) == expected


@pytest.mark.parametrize(("count", "expected"), [(333, ["warning"]), (334, []), (None, [])])
def test_a_launchs_argument_can_misalign_the_second_part_of_a_buffer(count, expected):
    body = "mov.u32 %r1, pool; mad.lo.s32 %r1, %n, 4, %r1; mad.lo.s32 %r1, %t, 8, %r1; ld.shared.f64 %fd1, [%r1];"
    launch = Launch((256, 1, 1), arguments=(None, None, None, count))
    made = launched(body, launch=launch, before=".extern .shared .align 8 .b8 pool[];")
    rule = all_rules()["misaligned-access"]
    assert [severity_of(rule, each) for each in misaligned_access.check_launch(made)] == expected


def test_parameters_from_slots():
    array = [(Part.DATA, 0), (Part.SHAPE, 0), (Part.SHAPE, 1), (Part.STRIDE, 0), (Part.STRIDE, 1)]
    slots = [Slot(0, Part.SCALAR), *(Slot(1, part, axis, 8, "F", "[2]") for part, axis in array)]
    described = list(describe_parameters(kernel("").function, ["n", "pair"], slots).values())
    texts = ["`n`", "`pair[2]`", "`pair[2].shape[0]`", "`pair[2].shape[1]`", "`pair[2].strides[0]`"]
    assert list(map(parameter_text, described[:5])) == texts
    assert [each.usual_value for each in described if each.role is Role.STRIDE] == [8, None]


def test_parameters_with_no_names_are_numbered():
    assert parameter_text(kernel("").parameters["k_param_3"]) == "parameter 4"
