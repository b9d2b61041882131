"""The layouts that are read from source text are the compiler's, or else there is none."""

import subprocess

import pytest

from ptxlint.source.holders import moved_holders
from ptxlint.source.layouts import Layouts
from ptxlint.source.structs import Definitions

KNOWN = {
    "numbers": "struct P { char a; unsigned short int b; double c; long long d; bool e; };",
    "several in one declaration": "struct P { float a = 0, *p, v[2][3]; char c{}; };",
    "methods, and macros before them": """#define HD
        class P {
        public:
            HD P() : a(0), b{0} {}
            HD P(float x) : a{x}, b{x} {}
            HD float sum() const { return a + b; }
            HD P& operator+=(const P& other) { a += other.a; return *this; }
            float length(int power = 2) const;
            static constexpr int size = 2;
            using Item = float;
            enum Kind { one, two };
        #ifdef DEBUG
            void print() const {}
        #endif
        private:
            float a, b;
        };""",
    "a typedef with no tag": "typedef struct { short a, b; } P, *Pointer;",
    "a typedef with another tag": "typedef struct tag { short a; int b; } P;",
    "aliases and constants": "#define N (2)\nconstexpr int M = 3; using real = double; struct P { real v[N * M]; };",
    "an enum": "enum class Kind : unsigned char { a }; enum Old { b }; struct P { Kind k; Old o; };",
    "nested": "struct P { struct In { char a; short b; }; char c; In in[3]; };",
    "a base": "struct Empty {}; struct Base { int a; }; struct P : Empty, public Base { char b; };",
    "a union": "union P { char bytes[5]; int word; };",
    "a template": "template <class T, int N = 1> struct V { T v[N]; }; typedef V<V<short, 3>, 2> P;",
    "aligned by sizeof": "template <class T> struct alignas(2 * sizeof(T)) V { T a, b; }; using P = V<float>;",
    "aligned after its body": "struct P { float a; } __attribute__((aligned(16)));",
    "packed": "struct __attribute__((packed)) P { char a; int b; };",
    "packed by a macro": "#define TIGHT __attribute__((packed))\nstruct P { char a; int b; } TIGHT;",
    "after a pack": "#pragma pack(push, 1)\nstruct Q { int a; };\n#pragma pack(pop)\nstruct P { char a; int b; };",
    "a namesake": "namespace a { struct P { char c; }; } struct P { int i; }; struct P make() { return {}; }",
    "comments": 'struct P { /* int a; } */ float b; // int c;\n static constexpr auto s = "};"; };',
}


def layouts(text, type="P"):
    return Layouts([Definitions("k.cu", text)], 4).named(type)


def test_sizes_and_alignments_are_the_compilers():
    program = ""
    for number, (name, text) in enumerate(KNOWN.items()):
        (layout,) = layouts(text)
        assert not layout.open_names, name
        claim = f'static_assert(sizeof(P) == {layout.size} && alignof(P) == {layout.alignment}, "{name}");'
        program += f"namespace n{number} {{\n{text}\n{claim}\n}}\n#undef N\n"
    command = ["g++", "-std=c++17", "-fsyntax-only", "-x", "c++", "-"]
    assert subprocess.run(command, input=program, capture_output=True, text=True, check=False).stderr == ""


@pytest.mark.parametrize(
    "text",
    [
        "struct P { int a : 3, b : 5; };",
        "struct P { virtual void f(); float a; };",
        "struct P { float a;\n#ifdef WIDE\nfloat b;\n#endif\n};",
        "struct P { union { float a; int b; }; };",
        "struct P { alignas(8) float a; float b; };",
        "struct P { float (*f)(float); };",
        "struct P { float v[UNKNOWN]; };",
        "struct P { std::array<float, 2> v; };",
        "#define ALIGN(n) __align__(n)\nstruct ALIGN(8) P { float a, b; };",
        "template <class T> struct P { T a; }; template <> struct P<int> { char c; };",
        "struct P { P inner; };",
    ],
)
def test_no_layout_is_guessed(text):
    assert layouts(text) == []


def test_a_type_that_a_build_chooses_is_left_open():
    (layout,) = layouts("#if D\ntypedef double real;\n#else\ntypedef float real;\n#endif\nstruct P { real a, b; };")
    assert (layout.size, layout.open_names) == (8, {"real"})


def test_a_librarys_type_is_not_the_users_namesake():
    assert layouts("template <class T> struct complex { T a, b; };", "thrust::complex<float>") == []


def test_a_path_pattern_in_python_opens_no_comment():
    text = 'files = glob("data/*.npy")\nCODE = """\nstruct P { float a, b; /* float c; */ };\n"""\n'
    (layout,) = Layouts([Definitions("k.py", text)], 4).named("P")
    assert layout.size == 8


def test_a_holder_with_no_name_is_described_by_its_text_and_not_by_a_line():
    file = Definitions("k.cu", "struct P { float a, b; };\nstruct { char tag; P point; } only;")
    assert moved_holders([file], file.structs[0], "8") == ["struct { char tag; ... }"]
