"""Matrix loads, stores and products. Roundings and counts are those measured on an H100."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.gpu import matrix_probes
from tests.execute.support import launch, run_snippet

MEASURED = json.loads(Path(matrix_probes.__file__).with_name("matrices.json").read_text())["counts"]
DTYPES = {"f16": np.float16, "tf32": np.float32, "f32": np.float32, "f64": np.float64, "s8": np.int8, "s32": np.int32}


def registers(prefix, count):
    return "{" + ", ".join(f"%{prefix}{number}" for number in range(count)) + "}"


def wmma(a, b, c, factor, total, layout="row"):
    """Loads the three, multiplies, and stores over `c`."""
    (m, k), n = a.shape, b.shape[1]
    shape, order = f"m{m}n{n}k{k}", "C" if layout == "row" else "F"
    arrays = [each.astype(DTYPES[name]).ravel(order) for each, name in ((a, factor), (b, factor), (c, total))]
    counts = [array.nbytes // 32 // max(array.itemsize, 4) for array in arrays]
    if factor == "f16":
        counts[:2] = 8, 8
    left, right, sums = map(registers, "abc", counts)
    types = f"{total}.{total}" if factor == "f16" else f"{total}.{factor}.{factor}.{total}"
    body = f"""wmma.load.a.sync.aligned.{layout}.{shape}.global.{factor} {left}, [%p0];
        wmma.load.b.sync.aligned.{layout}.{shape}.global.{factor} {right}, [%p1];
        wmma.load.c.sync.aligned.{layout}.{shape}.global.{total} {sums}, [%p2];
        wmma.mma.sync.aligned.{layout}.{layout}.{shape}.{types} {sums}, {left}, {right}, {sums};
        wmma.store.d.sync.aligned.{layout}.{shape}.global.{total} [%p2], {sums};"""
    ran = run_snippet(body, *arrays)
    assert (ran.execution.ending, list(ran.execution.faults)) == ("finished", [])
    return ran.arrays[2].reshape((m, n), order=order)


def by_lanes(instruction, *fragments, results):
    """Each fragment is a row of words for each lane, which `instruction` finds in %a0, %a1... then %b0..."""
    body = ""
    for number, (prefix, fragment) in enumerate(zip("abce", fragments, strict=False)):
        body += f"mad.wide.u32 %at, %t, {fragment[0].nbytes}, %p{number + 1};"
        body += "".join(f"ld.b32 %{prefix}{word}, [%at+{4 * word}];" for word in range(fragment[0].nbytes // 4))
    body += f"{instruction}; mad.wide.u32 %at, %t, {results[0].nbytes}, %p0;"
    body += "".join(f"st.b32 [%at+{4 * word}], %d{word};" for word in range(results[0].nbytes // 4))
    ran = run_snippet(body, results, *fragments)
    assert ran.execution.ending == "finished", ran.execution.reason
    return ran.arrays[0]


def fragment(matrix, run):
    """Blocks of eight rows by four runs, down and then across."""
    rows, columns = matrix.shape
    blocks = matrix.reshape(rows // 8, 8, columns // (4 * run), 4, run)
    return np.ascontiguousarray(blocks.transpose(1, 3, 2, 0, 4).reshape(32, -1))


def small(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape)


@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize(
    ("m", "n", "k", "factor", "total"),
    [
        (16, 16, 16, "f16", "f32"),
        (8, 32, 16, "f16", "f16"),
        (32, 8, 16, "s8", "s32"),
        (16, 16, 8, "tf32", "f32"),
        (8, 8, 4, "f64", "f64"),
    ],
)
def test_wmma_multiplies(m, n, k, factor, total, layout):
    a, b, c = small(m, k), small(n, k).T[::-1], small(m, n)
    assert wmma(a, b, c, factor, total, layout).tolist() == (a @ b + c).tolist()


@pytest.mark.parametrize(("factor", "total", "k"), [("f16", "f32", 16), ("tf32", "f32", 8), ("s8", "s32", 32)])
def test_mma_has_the_layout_of_the_isa(factor, total, k):
    a, b, c = (
        small(16, k).astype(DTYPES[factor]),
        small(k, 8).astype(DTYPES[factor]),
        small(16, 8).astype(DTYPES[total]),
    )
    opcode = f"mma.sync.aligned.m16n8k{k}.row.col.{total}.{factor}.{factor}.{total}"
    operands = ", ".join(map(registers, "dabc", (4, 4, 2, 4)))
    run, sums = 4 // a.itemsize, fragment(c, 2)
    results = by_lanes(f"{opcode} {operands}", fragment(a, run), fragment(b.T, run), sums, results=sums)
    assert results.tolist() == fragment(a.astype(int) @ b.astype(int) + c, 2).tolist()


def test_a_sparse_factor_keeps_the_columns_that_its_metadata_names():
    kept, b, sums = small(16, 8).astype(np.float16), small(16, 8).astype(np.float16), np.zeros((32, 4), np.float32)
    a = np.zeros((16, 16))
    a[:8, 1::4], a[:8, 3::4], a[8:, 0::4], a[8:, 1::4] = kept[:8, ::2], kept[:8, 1::2], kept[8:, ::2], kept[8:, 1::2]
    metadata = np.array([[0x4444DDDD if lane % 4 == 2 else 0xEEEEEEEE] for lane in range(32)], np.uint32)
    operands = ", ".join(map(registers, "dabc", (4, 2, 2, 4)))
    instruction = f"mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {operands}, %e0, 2"
    results = by_lanes(instruction, fragment(kept, 2), fragment(b.T, 2), sums, metadata, results=sums)
    assert results.tolist() == fragment(a @ b, 2).tolist()


@pytest.mark.parametrize(
    ("terms", "addend", "expected"),
    [
        ([2.0**-25] * 4, 1, 1 + 2.0**-23),
        ([2.0**-26] * 16, 1, 1),
        ([3 * 2.0**-25], 1, 1),
        ([np.inf], 1, np.inf),
    ],
    ids=["25 bits are kept", "the next is cut off", "the sum is truncated", "an infinity"],
)
def test_a_tensor_core_aligns_its_terms_to_the_largest(terms, addend, expected):
    a = np.zeros((16, 16))
    a[0, : len(terms)] = np.array(terms) * 2**13
    assert wmma(a, np.full((16, 16), 2.0**-13), np.full((16, 16), addend), "f16", "f32")[:2, 0].tolist() == [
        expected,
        1,
    ]


@pytest.mark.parametrize("transposed", ["", ".trans"])
def test_ldmatrix_stmatrix_and_movmatrix_agree(transposed):
    rows = np.arange(256, dtype=np.uint16).reshape(32, 8)
    opcode, vector = "sync.aligned.m8n8.x4{}.shared.b16", registers("d", 4)
    instruction = f""".shared .align 16 .b8 tile[512]; mad.lo.u32 %row, %t, 16, tile;
        st.shared.v4.b32 [%row], {registers("a", 4)}; bar.sync 0;
        ldmatrix.{opcode.format(transposed)} {vector}, [%row]; bar.sync 0;
        movmatrix.sync.aligned.m8n8.trans.b16 %d1, %d1;
        stmatrix.{opcode.format("")} [%row], {vector}; bar.sync 0;
        ld.shared.v4.b32 {vector}, [%row]"""
    expected = [
        matrix.T if bool(transposed) != (place == 1) else matrix for place, matrix in enumerate(np.split(rows, 4))
    ]
    assert by_lanes(instruction, rows, results=rows).tolist() == np.concatenate(expected).tolist()


def test_a_tile_that_leaves_its_allocation_is_an_overrun():
    body = f"wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {registers('c', 8)}, [%p0], 24;"
    assert [fault.kind for fault in run_snippet(body, np.zeros(256, np.float32)).execution.faults] == ["overrun"]


def test_wavefronts_and_sectors_are_those_of_the_gpu():
    for name, probe in matrix_probes.PROBES.items():
        if name.startswith("cp.async"):
            continue
        for pitch in probe.pitches[::3]:
            text = matrix_probes.kernel([(probe, pitch)], hides_pitch=False)
            traffic = launch(text, np.zeros(8192, np.uint8), 0, kernel="probes").execution.traffic
            taken = sum(site.taken for site in traffic) - 1  # the kernel's last store
            assert taken == sum(MEASURED[name][str(pitch)]), (name, pitch)


@pytest.mark.parametrize("name", [name for name in matrix_probes.PROBES if name.endswith("destination")])
def test_a_copy_takes_the_wavefronts_of_a_store_or_more(name):
    probe = matrix_probes.PROBES[name]
    for pitch in probe.pitches:
        text = matrix_probes.kernel([(probe, pitch)], hides_pitch=False)
        traffic = launch(text, np.zeros(8192, np.uint8), 0, kernel="probes").execution.traffic
        (copy,) = (site for site in traffic if site.space == "shared" and site.site.opcode.startswith("cp.async"))
        measured = MEASURED[name][str(pitch)][0]
        assert copy.taken == measured if ".ca." in name else copy.taken <= measured
