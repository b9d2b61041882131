"""The model of matrix instructions and asynchronous copies, against what Nsight Compute counted for them."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.gpu import matrix_probes
from ptxlint.analysis.cost.requests import count
from ptxlint.analysis.dryrun.matrices import pieces
from ptxlint.ptx.opcodes import Omission, opcode
from tests.support import findings, kernel

MEASURED = json.loads(Path(matrix_probes.__file__).with_name("matrices.json").read_text())
LANES = np.arange(32)
ZEROS = np.zeros(32, np.int64)
TILES = [probe for probe in matrix_probes.PROBES.values() if probe.opcode.startswith("wmma")]


def wavefronts(piece, size):
    return int(count("shared", piece.bases[None], piece.lanes[None], size)[0].sum())


def tile_pieces(probe, pitch):
    (access,) = kernel(probe.statements).accesses
    return access, pieces(access, ZEROS, ZEROS + pitch)


@pytest.mark.parametrize("space", ["shared", "global"])
def test_tiles_take_the_wavefronts_and_sectors_that_were_measured(space):
    modelled, measured = {}, {}
    for probe in (probe for probe in TILES if f".{space}." in probe.opcode):
        for pitch in probe.pitches:
            access, found = tile_pieces(probe, pitch)
            taken = (count(space, piece.bases[None], piece.lanes[None], access.size)[0] for piece in found)
            modelled[probe.name, pitch] = int(sum(taken).sum())
            measured[probe.name, pitch] = MEASURED["counts"][probe.name][str(pitch)][space == "global"]
    assert len(measured) > 400
    assert modelled == measured


def test_the_pieces_of_a_tile_cover_each_of_its_bytes_once():
    for probe in TILES:
        access, found = tile_pieces(probe, 64)
        touched = [base + byte for piece in found for base in piece.bases[piece.lanes] for byte in range(access.size)]
        lines, length, size = access.tile[:3]
        assert sorted(touched) == [line * 64 * size + byte for line in range(lines) for byte in range(length * size)]


@pytest.mark.parametrize("name", [name for name in matrix_probes.PROBES if "matrix.sync" in name])
def test_rows_take_the_wavefronts_that_were_measured(name):
    probe = matrix_probes.PROBES[name]
    (access,) = kernel(probe.statements).accesses
    for pitch in probe.pitches:
        addresses = LANES % 8 * 16 + LANES // 8 * pitch if probe.variant else LANES * pitch
        (piece,) = pieces(access, addresses, None)
        assert wavefronts(piece, access.size) == MEASURED["counts"][name][str(pitch)][0]


@pytest.mark.parametrize("name", [name for name in matrix_probes.PROBES if name.endswith("destination")])
def test_a_copy_takes_the_wavefronts_of_a_store_or_more(name):
    probe = matrix_probes.PROBES[name]
    _, store = kernel(probe.statements).accesses
    for pitch in probe.pitches:
        (piece,) = pieces(store, LANES * pitch, None)
        modelled, measured = wavefronts(piece, store.size), MEASURED["counts"][name][str(pitch)][0]
        assert modelled == measured if ".ca." in name else modelled <= measured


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


@pytest.mark.parametrize(("operand", "expected"), [("%r1", [False, True]), ("%p1", [True, False])])
def test_a_copy_that_fills_with_zeros_reads_nothing(operand, expected):
    body = f"mov.u32 %r1, %n; setp.eq.u32 %p1, %n, 0; cp.async.ca.shared.global [%m+4], [%a+8], 16, {operand};"
    load, store = kernel(body).accesses
    assert [(it.space, it.offset, it.size) for it in (load, store)] == [("global", 8, 16), ("shared", 4, 16)]
    assert list(pieces(load, ZEROS, LANES)[0].lanes[:2]) == expected
    assert pieces(store, ZEROS, None)[0].lanes.all()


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
