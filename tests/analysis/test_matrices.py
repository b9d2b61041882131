"""What the analyses make of matrix instructions and asynchronous copies."""

import pytest

from benchmarks.gpu import matrix_probes
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.ptx.opcodes import Omission, opcode
from tests.support import findings, launched


def test_each_stride_of_a_reused_buffer_gets_its_own_padding():
    def said(factors, sums):
        steps = {"load.a": ("f16", factors), "store.d": ("f32", sums)}
        body = "mov.u32 %shared, pool;" + "".join(
            f"mov.u32 %pitch, {pitch};"
            + matrix_probes.PROBES[f"wmma.{action}.sync.aligned.row.m16n16k16.shared.{element}"].statements
            for action, (element, pitch) in steps.items()
        ).replace(";", ";\n")
        found = findings(body, "bank-conflict", before=".extern .shared .align 16 .b8 pool[];", block=32)
        return [finding.help.partition("from ")[2] for finding in found]

    assert said(80, 128) == ["80 to 88 elements", "128 to 136 elements"]
    assert said(88, 136) == []


@pytest.mark.parametrize(("operand", "spaces"), [("0", ["shared"]), ("%p1", ["shared"]), ("16", ["global", "shared"])])
def test_a_copy_that_fills_with_zeros_reads_nothing(operand, spaces):
    body = f"setp.ne.u32 %p1, %n, 0; mov.u32 %r1, tile; cp.async.ca.shared.global [%r1+16], [%a+32], 16, {operand};"
    made = launched(body, before=".shared .align 16 .b8 tile[32];")
    places = [(access.space, access.offset, access.size) for access in made.kernel.accesses]
    assert places == [("global", 32, 16), ("shared", 16, 16)]
    assert [traffic.space for traffic in made.once(Traffic).accesses] == spaces


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes", Omission.BULK_COPY),
        ("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32", Omission.BULK_COPY),
        ("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16", Omission.WARPGROUP_MATRIX),
        ("tcgen05.mma.cta_group::1.kind::f16", Omission.TENSOR_MEMORY),
        ("cp.async.mbarrier.arrive.noinc.shared.b64", Omission.MBARRIER),
        ("ld.shared::cluster.u32", Omission.CLUSTER),
        ("wmma.load.a.sync.aligned.row.m8n8k32.shared.s4", Omission.MATRIX_LAYOUT),
        ("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8", Omission.MATRIX_LAYOUT),
        ("frobnicate.b32", Omission.UNKNOWN),
        ("wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32", None),
        ("cp.async.wait_group", None),
        ("ld.shared::cta.u32", None),
    ],
)
def test_the_table_says_what_it_leaves_out(text, expected):
    assert opcode(text).unmodelled is expected
