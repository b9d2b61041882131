import pytest

import ptxlint
from tests.engine.project import FAULTY, HEAD, RULE, SOUND, bare_ptx, build, check, entry, places, write

UNUSED = "unused-suppression"

CUDA = """\
{0}
{1}
template <int N>
__global__ void one(float* a) {{
    {2}
    a[i * 32] = 1; {3}
    b[i * 32] = 1;
}}
__global__ void two(float* a) {{
    a[i * 32] = 1;
}}
"""
PYTHON = """\
{0}
{1}
@cuda.jit
def one(a):
    {2}
    a[i * 32] = 1 {3}
    b[i * 32] = 1

def two(a):
    a[i * 32] = 1
"""
FORTRAN = """\
{0}
{1}

attributes(global) subroutine one(a)
    {2}
    a(i * 32) = 1 {3}
    b(i * 32) = 1
end subroutine
attributes(global) subroutine two(a)
    a(i * 32) = 1
end subroutine
"""
OPENCL = CUDA.replace("template <int N>", "__attribute__((reqd_work_group_size(64, 1, 1)))").replace("__global__", "")
TWO_KERNELS = {".cu": CUDA, ".py": PYTHON, ".cl": OPENCL, ".cuf": FORTRAN}
COMMENTS = {".cu": "// {}", ".py": "# {}", ".cl": "/* {} */", ".cuf": "! {}"}
TOP, ABOVE_KERNEL, ABOVE_LINE, ON_LINE = range(4)


@pytest.mark.parametrize("suffix", TWO_KERNELS)
@pytest.mark.parametrize(
    ("slot", "directive", "left"),
    [
        (ON_LINE, f"ignore[{RULE}] the table is tiny", [7, 10]),
        (ABOVE_LINE, f"ignore[{RULE}]", [7, 10]),
        (ABOVE_LINE, "ignore[memory]", [7, 10]),
        (ABOVE_KERNEL, f"ignore-kernel[{RULE}]", [10]),
        (ABOVE_LINE, f"ignore-kernel[{RULE}]", [10]),
        (TOP, f"ignore-file[{RULE}]", []),
    ],
)
def test_every_form_in_every_language(suffix, slot, directive, left):
    slots = ["", "", "", ""]
    slots[slot] = COMMENTS[suffix].format(f"ptxlint: {directive}")
    report = check(build(f"k{suffix}", TWO_KERNELS[suffix].format(*slots)))
    assert places(report) == [(RULE, f"k{suffix}", line) for line in left]
    assert (report.suppressed, report.exit_code) == (3 - len(left), int(bool(left)))


def with_comment(source, comment, on="a[i"):
    return "".join(f"{line} // {comment}\n" if on in line else f"{line}\n" for line in source.splitlines())


def test_a_reason_may_run_over_several_lines_in_a_file_saved_on_windows():
    source = FAULTY.replace("    a[i", f"    // ptxlint: ignore[{RULE}] measured,\n    // and it is cheap\n    a[i")
    path = build("k.cu", source)
    write("k.cu", b"\xef\xbb\xbf" + source.replace("\n", "\r\n").replace("cheap", "bon marché").encode("latin-1"))
    assert (places(check(path)), check(path).suppressed) == ([], 1)


def test_a_comment_after_code_does_not_reach_the_next_line():
    path = build("k.cu", with_comment(FAULTY, f"ptxlint: ignore[{RULE}]", on="int i"))
    assert places(check(path)) == [(UNUSED, "k.cu", 3), (RULE, "k.cu", 4)]


def test_a_string_suppresses_nothing():
    path = build("k.cu", FAULTY.replace("a[i * 32] = 1;", f'a[i * 32] = 1; puts("// ptxlint: ignore[{RULE}]");'))
    assert places(check(path)) == [(RULE, "k.cu", 4)]


def test_each_name_of_a_comment_is_judged_by_itself():
    report = check(build("k.cu", with_comment(FAULTY, f"ptxlint: ignore[bank-conflict, {RULE}]")))
    assert (places(report), report.suppressed, report.exit_code) == ([(UNUSED, "k.cu", 4)], 1, 0)
    assert (report.findings[0].severity, "bank-conflict" in report.findings[0].message) == ("note", True)


@pytest.mark.parametrize(
    ("comment", "fault"),
    [
        ("ptxlint: ignore", "names no rule"),
        ("ptxlint: ignore[]", "names no rule"),
        ("ptxlint: ignore[uncoalesced]", f"did you mean `{RULE}`?"),
        (f"ptxlint: ignore_kernel[{RULE}]", "did you mean `ignore-kernel`?"),
        (f"ptxlint: disable={RULE}", "unknown directive `disable`"),
    ],
)
def test_a_malformed_comment_suppresses_nothing_and_says_why(comment, fault):
    report = check(build("k.cu", with_comment(FAULTY, comment)))
    assert places(report) == [(RULE, "k.cu", 4)]
    assert [fault in notice.message for notice in report.notices if notice.message.startswith("k.cu:4:")] == [True]


def inlined(first_call="", second_call="", body=""):
    """Two kernels that each inline `put`, whose store is uncoalesced."""
    write("put.cuh", f"__device__ void put(float* a) {{\n a[i * 32] = 1; {body}\n}}\n")
    write("k.cu", f"void one() {{\n put(a); {first_call}\n}}\nvoid two() {{\n put(a); {second_call}\n}}\n")
    kernels = [
        entry(
            name,
            [(f".loc 1 {line} 2\n.loc 2 2 2, function_name $put, inlined_at 1 {line} 2", 128)],
            f".loc 1 {line - 1} 0",
        )
        for name, line in (("one", 2), ("two", 5))
    ]
    return str(write("k.ptx", HEAD + "".join(kernels) + '.file 1 "k.cu"\n.file 2 "put.cuh"\n'))


@pytest.mark.parametrize("directive", ["ignore", "ignore-kernel"])
def test_a_comment_at_one_call_leaves_the_other(directive):
    comment = f"// ptxlint: {directive}[{RULE}]"
    for calls, kernel, line in (((comment, ""), "two", 5), (("", comment), "one", 2)):
        report = check(inlined(*calls))
        assert [(finding.path, finding.kernels, finding.inlined_at[0].line) for finding in report.findings] == [
            ("put.cuh", (kernel,), line)
        ]
    assert check(inlined(comment, comment)).findings == []


def test_a_comment_in_the_callee_covers_every_call():
    report = check(inlined(body=f"// ptxlint: ignore[{RULE}]"))
    assert (report.findings, report.suppressed) == ([], 2)


@pytest.mark.parametrize(
    ("before", "comment", "left"),
    [
        ("st.global", f"// ptxlint: ignore[{RULE}]\n", [("two",)]),
        (".visible .entry one", f"// ptxlint: ignore-kernel[{RULE}]\n", [("two",)]),
        ("ret;", f"/* ptxlint: ignore-kernel[{RULE}] */ ", [("two",)]),
        (".version", f"// ptxlint: ignore-file[{RULE}]\n", []),
        ("st.global", f"//k.cu:3  a[i] = 1; // ptxlint: ignore[{RULE}]\n", [("one",), ("two",)]),
    ],
)
def test_comments_in_ptx(before, comment, left):
    text = bare_ptx("one", "two").replace(before, comment + before, 1)
    report = ptxlint.check_ptx(text, ptxas="off", min_severity="note")
    assert [finding.kernels for finding in report.findings] == left


def test_an_unused_comment_in_ptx():
    report = ptxlint.check_ptx("// ptxlint: ignore-file[math]\n" + bare_ptx("k", stride=4), min_severity="note")
    assert places(report) == [(UNUSED, "<string>", 1)]


@pytest.fixture
def needless():
    """A sound kernel with a needless comment. The walk takes its PTX alone, so the source is no .cu."""
    return build("k.cuh", with_comment(SOUND, f"ptxlint: ignore[{RULE}]"))


@pytest.mark.usefixtures("needless")
class TestUnused:
    def test_it_is_a_note_that_can_be_made_to_fail(self):
        assert (places(check()), check().exit_code) == ([(UNUSED, "k.cuh", 4)], 0)
        write("ptxlint.toml", f'[severity]\n{UNUSED} = "warning"\n')
        assert check().exit_code == 1

    @pytest.mark.parametrize(
        "options", [{"select": "branch"}, {"ignore": RULE}, {"kernel": "other"}, {"ignore": UNUSED}], ids=str
    )
    def test_not_when_its_rule_did_not_run_or_its_kernel_was_left_out(self, options):
        assert check(**options).findings == []

    def test_not_when_another_input_failed(self):
        write("other.ptx", "not PTX")
        assert check().findings == []

    def test_not_in_a_header_that_unchecked_files_may_include(self, needless):
        assert check(needless).findings == []

    def test_not_in_a_kernel_that_gave_no_code(self):
        write("k.cuh", SOUND + f"template <int N> __global__ void idle() {{\n a[0] = 2; // ptxlint: ignore[{RULE}]\n}}")
        assert check().findings == []

    def test_not_in_code_that_is_switched_off(self):
        build("k.cuh", SOUND.replace("}", f"#ifdef OLD\n c[i * 32] = 2; // ptxlint: ignore[{RULE}]\n#endif\n}}"))
        assert check().findings == []

    def test_not_for_a_family_that_ran_in_part(self):
        build("k.cuh", with_comment(SOUND, "ptxlint: ignore[memory]"))
        assert check(select=RULE).findings == []

    def test_not_when_the_comment_excuses_itself(self):
        build("k.cuh", with_comment(SOUND, f"ptxlint: ignore[{RULE}, {UNUSED}] only on sm_75"))
        assert check().findings == []
