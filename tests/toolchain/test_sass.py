"""ptxlint's reading of machine code, against nvdisasm's."""

from pathlib import Path

import pytest

from benchmarks.sass_agreement import Agreement
from ptxlint.toolchain import sass
from ptxlint.toolchain.find import tool_candidates
from ptxlint.toolchain.ptxas import make_cubin

ENCODINGS = Path(__file__).with_name("encodings.ptx").read_text()
ACCESSES = {
    f"{name}.{bits}" for name in ["LD", "ST", "LDG", "STG", "LDS", "STS", "LDL", "STL"] for bits in (8, 16, 32, 64, 128)
}
EVERYWHERE = ACCESSES | {"ATOMS.32", "ATOMS.64", "@P BRA", "@P BREAK", "@P EXIT", "BRX", "VOTE"}

WIDEST = """
.version 8.8
.target sm_100
.address_size 64
.visible .entry widest(.param .u64 data, .param .u32 tile)
{
    .reg .b32 s;
    .reg .b64 at, a, b, c, d;
    .reg .b128 q;
    ld.param.u64 at, [data];
    ld.param.u32 s, [tile];
    ld.global.v4.u64 {a, b, c, d}, [at];
    st.global.v4.u64 [at+32], {a, b, c, d};
    mov.b128 q, {a, b};
    atom.shared.exch.b128 q, [s], q;
    atom.shared.cas.b128 q, [s+16], q, q;
    st.global.b128 [at+64], q;
    ld.shared.u32 s, [s];
    cp.async.cg.shared.global [s], [at], 16;
    ret;
}
"""


def compare(text, arch, options=()):
    *_, wheel_ptxas = tool_candidates("ptxas")
    agreement = Agreement()
    agreement.compare(make_cubin(text, arch=arch, ptxas=wheel_ptxas, options=options).cubin)
    return agreement


@pytest.mark.parametrize(
    ("arch", "forms"),
    [
        ("sm_75", set()),
        ("sm_80", {"BRA P"}),
        ("sm_89", {"BRA P"}),
        ("sm_90", {"BRA P", "BRXU"}),
        ("sm_100", {"BRA P", "BRXU", "BRA UP"}),
        ("sm_110", {"BRA P", "BRXU", "BRA UP"}),
        ("sm_120", {"BRA P", "BRXU", "BRA UP"}),
    ],
)
def test_every_instruction_agrees(arch, forms):
    agreement = compare(ENCODINGS, arch)
    assert agreement.differences == []
    assert set(agreement.forms) >= EVERYWHERE | forms


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_relocatable_code_agrees(arch):
    agreement = compare(ENCODINGS, arch, options=("-c",))
    assert agreement.differences == []
    assert set(agreement.forms) >= ACCESSES


def test_widest_accesses_agree():
    agreement = compare(WIDEST, "sm_100")
    assert agreement.differences == []
    assert set(agreement.forms) >= {"LDG.256", "STG.256", "ATOMS.128"}


def test_the_comparison_sees_a_wrong_decoding(monkeypatch):
    monkeypatch.setattr(sass, "_UNIFORM_BRA", 0)
    assert any("BRA.U" in difference for difference in compare(ENCODINGS, "sm_100").differences)
