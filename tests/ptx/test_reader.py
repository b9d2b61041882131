import re

import pytest

import ptxlint
from ptxlint.core.errors import LimitError
from ptxlint.ptx.model import Address, Group, Negated, Pair
from ptxlint.ptx.reader import read_module
from tests.support import HEAD


def body_of(text):
    return read_module(f"{HEAD}.entry k() {{\n{text}\n}}", "k.ptx").kernels[0].read_body()


@pytest.mark.parametrize(
    ("text", "opcodes"),
    [
        ("mov.u32 %r1, 0; A: B: add.s32 %r1, %r1, 1; @%p1 bra A;", "mov.u32 add.s32 bra"),
        ("TOP : @ ! %p1 bra TOP;", "bra"),
        ('sub.s32 %r1, /* } ;\n */ %r2, 1; // " ; }', "sub.s32"),
        ("call.uni (r),\nf,\n(\na\n);", "call.uni"),
        ("P: .callprototype (.param .b32 _) _ (); call (r), %rd1, (), P;", "call"),
        ("W:mbarrier.test_wait.shared::cta.b64 %p1, [%r1], %rd1;", "mbarrier.test_wait.shared::cta.b64"),
        ("st .global .u32 [%rd1], %r1;", "st.global.u32"),
        (".reg .b32 mul; mul.lo.s32 mul, mul, 2; ret: @p bra ret;", "mul.lo.s32 bra"),
        (".loc 1 7 3 neg.s32 %r1, %r1;", "neg.s32"),
        ('.pragma "nounroll"; { bra END; END: }', "bra"),
        ("frobnicate.v9.b32 %r1, %r2;", "frobnicate.v9.b32"),
    ],
)
def test_statements(text, opcodes):
    assert [instruction.opcode.text for instruction in body_of(text).instructions] == opcodes.split()


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("[%rd1+-8]", Address("%rd1", -8, ())),
        ("[ %rd1 + 0 ]", Address("%rd1", 0, ())),
        ("[32]", Address(None, 32, ())),
        ("{ %r1, _ }", Group(("%r1", "_"))),
        ("%r1|%p1", Pair("%r1", "%p1")),
        ("!%p3", Negated("%p3")),
        ("0x1FU", 31),
        ("010", 8),
        ("0b110", 6),
        ("WARP_SZ", 32),
        ("(1 << 3) | (2 > 1 ? 7 % 4 : 0)", 11),
    ],
)
def test_operands(text, operand):
    assert body_of(f"op.b32 %r9, {text};").instructions[0].operands[1] == operand


def test_each_instruction_keeps_its_line():
    body = body_of("neg.s32 %r1,\n%r1; /*\n*/ not.b32 %r1, %r1;\n\n@%p1\nret;")
    assert [instruction.line for instruction in body.instructions] == [5, 7, 10]


def test_sibling_scopes_keep_their_own_names():
    scope = "{ .reg .pred p; L: setp.eq.s32 p, %r1, 0; @p bra L; }"
    body = body_of(scope + scope)
    first, second = body.instructions[1::2]
    assert first.guard != second.guard
    assert [body.labels[branch.operands[0]] for branch in (first, second)] == [0, 2]


def test_a_chain_of_inlined_locations_runs_outward():
    lines = [".loc 1 30 1", ".loc 1 20 1, function_name $f, inlined_at 1 30 1"]
    body = body_of("\n".join([*lines, ".loc 2 10 1, function_name $g, inlined_at 1 20 1", "ret;"]))
    assert [(place.file, place.line) for place in body.instructions[0].location.chain()] == [(2, 10), (1, 20), (1, 30)]


def test_the_module_level():
    module = read_module(
        ".version 8.0 .target sm_80, debug .global .u32 m[][2] = {{1, 2}, {3, 4}}; .extern .shared .align 16 .b8 d[];"
        ".extern .func (.param .b32 r) h\n(\n.param .b64 a\n)\n;"
        ".entry e(.param .u64 .ptr .global .align 1 a, .param .align 8 .b8 s[24])"
        ' .maxntid 64, 2, 1 .pragma "x"; { ret; }'
        '.file 1 "a;{ b.cu", 17, 5\n.file 2 "/src" "k.cl"\n.section .debug_info { A: .b8 1, 2 .b32 A }\0',
        "k.ptx",
    )
    (kernel,) = module.kernels
    assert (kernel.directives["maxntid"], kernel.parameters[1].size) == ((64, 2, 1), 24)
    assert (module.files, module.variables["d"].alignment) == ({1: "a;{ b.cu", 2: "/src/k.cl"}, 16)
    assert module.is_debug


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "k.ptx:1: this is not PTX"),
        ("int main() {}", "k.ptx:1: this is not PTX"),
        (HEAD + ".entry k() {\nret;\n", "k.ptx:4: no '}' closes"),
        (HEAD + ".entry k() {\nmov.u32 %r1, 0\nret;\n}", "k.ptx:5: .* is a ';' or ',' missing"),
        (HEAD + ".entry k() {\nbra NOWHERE;\n}", "k.ptx:5: there is no label 'NOWHERE'"),
        (HEAD + ".entry k() {\nA:\nA: ret;\n}", "k.ptx:6: the label 'A' is defined twice"),
    ],
)
def test_bad_input_names_its_line_and_cause(text, message):
    report = ptxlint.check_ptx(text, "k.ptx", ptxas="off")
    assert report.exit_code == 2
    assert re.search(message, report.errors[0].message)


def test_deep_nesting_is_refused():
    with pytest.raises(LimitError, match="nest"):
        body_of("{" * 500 + "}" * 500)


@pytest.mark.parametrize("after", [".visible .func f (.param .u32 a)\n{ ret; }", ".global .u32 g;", ""])
def test_a_prototype_needs_no_semicolon(after):
    text = f".version 2.3\n.target sm_20\n.entry k .maxntid 64 {{ ret; }}\n.visible .func f (.param .u32 a)\n{after}"
    module = read_module(text, "k.ptx")
    assert (list(module.functions), list(module.variables)) == (
        ["k", "f"][: 1 + ("ret" in after)],
        ["g"] * ("g;" in after),
    )
