"""The questions about a line see through comments, strings, line breaks and the file's own macros."""

import json
from pathlib import Path

import pytest

from ptxlint.core.sources import Sources
from ptxlint.source import syntax
from ptxlint.source.conditions import Condition, Form
from ptxlint.source.outline import Outline
from ptxlint.source.queries.files import SourceFiles
from samples.regenerate import SAMPLES
from tests.source.support import ask_everything, in_c, in_python, line_of

MACROS = """\
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x) \\
    MAX(x, 0)
#define BOTH(a, b) (a && b)
#define SINE __sinf
#define AT(r, c) ((r) * n + (c))
#define TX threadIdx.x
#define SELF SELF
#define SHARED __shared__
"""


def in_cuda(body):
    return in_c(body, MACROS)


@pytest.mark.parametrize(
    ("read", "body", "question", "expected"),
    [
        (in_cuda, "y = std::sin(x) + v.norm<2>() + SINE(x); /* exp(x) */", "calls", {"sin", "norm", "SINE", "__sinf"}),
        (in_cuda, "y = i % (2 * s) + i / (1 << k) + i % 3;", "divisions", [("2 * s", True), ("(1 << k)", False)]),
        (in_python, "y = i % (2 * s) + i // (1 << k) + i / n", "divisions", [("2 * s", True), ("(1 << k)", False)]),
        (in_cuda, "y = std::pow(a - b, 2) + power(a, 2);", "powers", [("a - b", "2", False)]),
        (in_python, "y = a[i] ** 0.5 + b ** 2 + b ** -1", "powers", [("a[i]", "0.5", True)]),
        (in_cuda, "if (i < n + 1 && j == m) y = 0;", "compared_sides", {"i", "n+1"}),
        (in_python, "y = 0 <= i < n + 1 and j == m", "compared_sides", {"0", "i", "n+1"}),
        (in_cuda, 'puts("sinf(x)"); //cosf(x)', "calls", {"puts"}),
        (in_cuda, "y = sinf(x) +\n    cosf(x);", "calls", {"cosf"}),
        (in_python, "y = math.sin(x) + f('cos(x)')  #exp(x)", "calls", {"sin", "f"}),
        (in_python, "y = s.tile + f(a, 'b')  # c", "names", {"y", "s", "f", "a"}),
        (in_cuda, "a[i] = s.b[i] + c /* d[i] */ [j];", "subscripted_names", {"a", "c"}),
        (in_python, "a[i] = s.b[i]  # c[i]", "subscripted_names", {"a"}),
        (in_cuda, "y = sinf(x); /* for each x, if any */", "has_condition", False),
        (in_cuda, "float&& y = std::sin(SELF); //why?", "has_condition", False),
        (in_cuda, "y = CLAMP(sinf(x));", "has_condition", True),
        (in_cuda, "y = c ? 0\n    : sinf(x);", "has_condition", True),
        (in_cuda, "if (c)\n    y = sinf(x);", "has_condition", False),
        (in_cuda, "if (c) y = sinf(x);", "has_condition", True),
        (in_python, "y = math.sin(a[1:][0])  #or not", "has_condition", False),
        (in_python, "y = 0 < math.sin(x) < 1", "has_condition", True),
        (in_python, "for i in range(f(x)): @\n    pass", "has_condition", True),
        (in_python, "if c:\n    y = math.sin(x)", "has_condition", False),
        (in_cuda, "s[i] = 0; /* else return */", "leaves_an_arm", False),
        (in_cuda, "if (c) {\n    s[i] = 0;\n} else { @\n}", "leaves_an_arm", True),
        (in_python, "if c:\n    s[i] = 0  # else return", "leaves_an_arm", False),
        (in_python, "if c:\n    s[i] = 0\nelse:\n    y = s[j]", "leaves_an_arm", True),
        (in_cuda, "float* p = *table; /* a * b */", "multiplies", False),
        (in_cuda, "y = a[AT(r, c)];", "multiplies", True),
        (in_python, "y = x ** 2  # a * b", "multiplies", False),
        (in_python, "y *= 2", "multiplies", True),
        (in_cuda, "if (a) /* and b */ f();", "has_short_circuit", False),
        (in_cuda, "if (a @\n    && b) f();", "has_short_circuit", True),
        (in_cuda, "if (BOTH(a, b)) f();", "has_short_circuit", True),
        (in_python, "if f('a or b'): @\n    y = a or b", "has_short_circuit", False),
        (in_python, "if (a @\n    and b):\n    pass", "has_short_circuit", True),
        (in_cuda, "if (c == '?') f(); /* why? */", "has_select", False),
        (in_cuda, "y = c @\n    ? a\n    : b;", "has_select", True),
        (in_cuda, "y = MAX(a, b);", "has_select", True),
        (in_python, "y = cuda.selp (c, a, b)", "has_select", True),
        (in_python, "y = f('?')", "has_select", False),
        (in_cuda, "y = x * 0.5; // (double)x", "casts_to_double", False),
        (in_cuda, "y = sizeof(double) * 0.5 * f<double>(x);", "casts_to_double", False),
        (in_cuda, "y = (double)x;", "casts_to_double", True),
        (in_cuda, "y = double(x);", "casts_to_double", True),
        (in_cuda, "y = static_cast<double>(x)\n    * z;", "casts_to_double", True),
        (in_python, "y = x * 0.5  # float64(x)", "casts_to_double", False),
        (in_python, "y = np.float64(x)", "casts_to_double", True),
        (in_cuda, "y = *p; /* r * n */", "assigns_a_product", False),
        (in_cuda, "if (c) {\n} else if (i == r * n) { @\n}", "assigns_a_product", False),
        (in_cuda, "for (int i = 0; i < r * n; ++i) {}", "assigns_a_product", False),
        (in_cuda, "for (int i = r * n; i < m; ++i) {}", "assigns_a_product", True),
        (in_cuda, "int i =\n    r << 5;", "assigns_a_product", True),
        (in_cuda, "int i = AT(r, c);", "assigns_a_product", True),
        (in_python, "if a: pass\nelif i == r * n: @\n    pass", "assigns_a_product", False),
        (in_python, "i = (c +\n    r * n)", "assigns_a_product", True),
        (in_cuda, "int row = blockIdx.x * max(n, 1) + TX;", "thread_index", (("row",), "")),
        (in_cuda, "int row =\n    get_global_id( 0 );", "thread_index", (("row",), "")),
        (in_cuda, "int row = threadIdx.y /* threadIdx.x */;", "thread_index", None),
        (in_cuda, "float v = a[TX] + b[threadIdx.x];", "thread_index", None),
        (in_python, "v = a[cuda.threadIdx.x]", "thread_index", None),
        (in_python, "(i, j) = cuda.grid(\n    2)", "thread_index", (("i", "j"), "cuda.grid(2)")),
        (in_python, "i, j = cuda.threadIdx.x, cuda.threadIdx.y", "thread_index", (("i",), "")),
        (in_python, "total = x * 2  # of total", "updated_variable", None),
        (in_python, "total = (x +\n    total)", "updated_variable", "total"),
        (in_python, "if c: total += x", "updated_variable", "total"),
        (in_cuda, "if (a) {\n} else if (!(t % 4 != 1u)) { @\n}", "condition", Condition(Form.EQUAL, 1)),
        (in_cuda, "if (i < n) v = t & 1 ? f(v) : g(v);", "condition", Condition(Form.UNEQUAL, 0)),
        (in_cuda, "if (i < n) v = t & 1 ? f(v) : g(v); @\nelse v = 0;", "condition", Condition(Form.UNEQUAL, 0)),
        (in_cuda, "if (a ||\n    b) @\n    f();", "condition", Condition(Form.ANY)),
        (in_cuda, "v = a ? b : c ? d : e;", "condition", None),
        (in_cuda, "v = is_odd(t) ? f(v) : g(v);", "condition", None),
        (in_python, "if c: pass\nelif not (a or b):  # why @\n    pass", "condition", Condition(Form.ALL)),
        (in_python, "v = f(v) if t >= HALF else g(v)", "condition", Condition(Form.ABOVE)),
        (in_python, "v = f(v) if 0 < t < 9 else g(v)", "condition", None),
        (in_python, "v = (f(v) if t == 0 @\n    else g(v))", "condition", Condition(Form.EQUAL, 0)),
        (in_python, "v = (f(v) if t == 0", "condition", None),
        (in_cuda, "größe[i] = (c) ? x\n    : größe[i];", "kept_element", ("größe[i]", "c", "x", False, False)),
        (in_cuda, "a[i] = c ? x : a[j];", "kept_element", None),
        (in_cuda, "a[i] += c ? x : a[i];", "kept_element", None),
        (in_cuda, "a[i] = v;", "kept_element", None),
        (in_cuda, "a[i] = c ?: a[i];", "kept_element", None),
        (in_cuda, "x = > 1 ? 2.0 * x : x;", "kept_element", None),
        (in_python, "a[i] = cuda.selp(c, x, a[i])", "kept_element", ("a[i]", "c", "x", False, False)),
        (in_python, "a[i] = a[i] if c else x", "kept_element", ("a[i]", "c", "x", True, False)),
        (in_python, "a[i] = x if c else b[i]", "kept_element", None),
    ],
)
def test_a_question(read, body, question, expected):
    assert getattr(read(body), question)() == expected


def test_a_literal_too_long_for_any_type_is_no_number():
    assert in_c(f"if (t < {'9' * 5000}) f();").condition() == Condition(Form.BELOW)


def numbers(line):
    return [(number.text, number.is_float32) for number in line.numbers()]


def test_literals():
    line = in_c('y = -1. * x2 + .5f * p.e1[3] + 1e3 + 0x1p3 + 2.0L; /* 7.0 */ f("8.0");')
    assert numbers(line) == [("1.", False), (".5f", True), ("1e3", False)]
    line = in_python("if c: pass\nelif a[1] ** 2 * 3 > np.float32(-0.5) + x ** 1.5:  # 7.0 @\n    y = 9.0")
    assert numbers(line) == [("3", False), ("0.5", True), ("1.5", False)]
    assert numbers(in_python("é = x / math.pi * float32(np.e) + 2.")) == [
        ("math.pi", False),
        ("np.e", True),
        ("2.", False),
    ]
    assert numbers(in_python("x = (1.0 +")) == []


def test_a_statement_ends_neither_at_a_comment_nor_at_a_brace_nor_inside_a_lambda():
    line = in_c("z = 3.0;\ny = 1.0 * x /* first; */\n\n    + T{x}.v\n    + 2.0; @\nz = 4.0;")
    assert (line.first_line, numbers(line)) == (4, [("1.0", False), ("2.0", False)])
    assert numbers(in_c("each([&](int i) {\n    y = 1.0; @\n    z = 2.0;\n}, 3.0);")) == [("1.0", False)]


def names(line, space):
    return [array.name for array in line.arrays(space)]


def test_which_local_arrays_have_values():
    body = 'int a[2] = {1, 2}, b[] = {LIST}, c[2] = {0}, d[2] = {}, e[2]; char f[] = "01"; @'
    assert {array.name for array in in_c(body).arrays("local") if array.has_values} == {"a", "b", "f"}


def test_shared_arrays():
    body = """\
    // __shared__ float old[4];
    __shared__ __align__(16) float a[N], /* b[4], */
        c[N][2];
    SHARED float d[4];
    volatile __local float e[4];
    local float f[4];
    float /* __shared__ */ g[4];
    a[0] = 0; @
    __shared__ float later[4];"""
    assert names(in_cuda(body), "shared") == ["f", "e", "d", "c", "a"]
    assert in_c(body).arrays("shared")[-2] == ("c", 5, 9, (None, 2), False)
    body = "'''\nold = cuda.shared.array(4)\n'''\na: T = shared.array(4); b = cuda.local.array(4)\na[0] = 0"
    assert names(in_python(body), "shared") == ["a"]


def test_local_arrays_are_those_in_scope():
    before = "float table[4];\n__device__ void other() { float a[4]; }"
    body = "{ float b[4]; }\nstatic float c[4]; __shared__ float d[4];\nfloat x = 0, e[n[0]];\nfloat *f[4];\nx = e[i];"
    assert names(in_c(body, before), "local") == ["f", "e"]
    text = "def other():\n    a = cuda.local.array(4)\ndef k():\n    b = cuda.local.array(4)\n    b[0] = 0 @"
    assert names(line_of(text, "k.py"), "local") == ["b"]


def test_pointees():
    text = """\
    void other(Other* a);
    extern "C" __global__ void __launch_bounds__(64) k(/* int* a, */ const ns::Pixel<A<3>> *__restrict__ a, @
        unsigned int* b, __global float4 const* c, float** d,
        int n) {}
    void later(Later* e) {}"""
    assert list(map(line_of(text).pointee, "abcdne")) == ["ns::Pixel<A<3>>", "unsigned int", "float4", None, None, None]


@pytest.mark.parametrize(
    "text",
    [
        "k = ElementwiseKernel('float x', 'float y', 'y = 0.5 * x', 'k') * 2.0 @",
        '"""It\'s 2.0."""\ncode = r"""\n__global__ void k() {\n    y = 0.5 * x; // 2.0 @\n    z = 3.0;\n}"""',
        'code = ("z = 3.0;\\n"  # it\'s 2.0\n    "y = 0.5 *"\n    " x;\\n") @',
        'code = f"""void k() {{\n    z = 3.0;\n    y = {name} * 0.5; @\n}}"""',
    ],
)
def test_c_in_a_python_string(text):
    assert numbers(line_of(text, "k.py", is_c=True)) == [("0.5", False)]


def test_a_declaration_in_a_string_has_the_files_line_and_column():
    line = line_of("x = 1\né = 'void k() { __shared__ float tile[4]; }' @", "k.py", is_c=True)
    assert line.arrays("shared") == [("tile", 2, 34, (4,), False)]


def test_a_notebook_is_read_by_its_cells():
    sources = ["%time N = 8", "not python at all", "%%cuda\ny = 0.5;", "tile = cuda.shared.array(N)"]
    text = json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]})
    assert numbers(line_of(text, "k.ipynb", is_c=True, number=4)) == [("0.5", False)]
    assert line_of(text, "k.ipynb", number=5).arrays("shared") == [("tile", 5, 1, (8,), False)]


def test_a_line_of_fortran_shows_its_calls_and_conditions():
    plain, guarded = line_of("y(i) = sin(x) ! if any", "k.cuf"), line_of("if (i <= n) y = sin(x)", "k.cuf")
    assert "sin" in plain.calls()
    assert (plain.has_condition(), guarded.has_condition()) == (False, True)


def test_a_line_that_cannot_be_read_is_none():
    assert line_of("x = 1;", number=9) is None
    assert line_of("x = 1;", "k.txt") is None


def test_a_file_is_parsed_once_and_only_when_asked(tmp_path, monkeypatch):
    path, parses = tmp_path / "k.cu", []
    path.write_text(f"// {tmp_path}\nvoid k() {{\n    y = sinf(x);\n}}\n")
    monkeypatch.setattr(syntax, "_parsable", lambda data: parses.append(data) or data)
    files = SourceFiles(Sources([str(tmp_path)]))
    lines = [files.line(str(path), number, is_c=True) for number in (2, 3, 4)]
    assert parses == []
    for line in lines:
        ask_everything(line)
    assert Outline(path.read_text(), ".cu").code(3) == "y = sinf(x);"
    assert len(parses) == 1


@pytest.mark.parametrize("name", ["bank-conflict/bad.cu", "bank-conflict/bad.py", "local-memory/bad.py"])
@pytest.mark.parametrize("is_c", [False, True])
def test_any_line_can_be_asked_anything(name, is_c):
    path, files = str(SAMPLES / name), SourceFiles(Sources([str(SAMPLES)]))
    lines = [files.line(path, number, is_c=is_c) for number, _ in enumerate(Path(path).read_text().splitlines(), 1)]
    for number, line in enumerate(lines, 1):
        ask_everything(line)
        assert line.first_line <= number
