"""`alignas` is written on the struct that is to blame, and never where the project shows that it could do harm."""

from pathlib import Path

import pytest

from ptxlint.core.remedy import AlignStruct
from tests.fix.drafting import drafts, fixed, refusal

EIGHT = AlignStruct(8)
PAIR = "§struct P { float a, b; };\n"
TEMPLATE = "template <class T> §struct P { T a, b; };\n"
BY_SIZE = AlignStruct(8, "2 * sizeof(T)")


@pytest.mark.parametrize(
    ("remedy", "source", "expected"),
    [
        (EIGHT, "typedef §struct { float a[2]; } P;", "typedef struct alignas(8) { float a[2]; } P;"),
        (EIGHT, "§struct __align__(4) P { float a[2]; };", "struct __align__(8) P { float a[2]; };"),
        (EIGHT, "§class /* é */ P\r\n{ int a, b; };", "class alignas(8) /* é */ P\r\n{ int a, b; };"),
        (EIGHT, "struct O { int a; }; §struct P { O a, b; };", "struct O { int a; }; struct alignas(8) P { O a, b; };"),
        (BY_SIZE, TEMPLATE, "template <class T> struct alignas(2 * sizeof(T)) P { T a, b; };\n"),
        (
            AlignStruct(16, "4 * sizeof(T)"),
            "template <class T> §struct P { T v[4]; };",
            "template <class T> struct alignas(4 * sizeof(T) < 16 ? 4 * sizeof(T) : 16) P { T v[4]; };",
        ),
    ],
)
def test_what_is_written(remedy, source, expected):
    assert fixed(remedy, source) == expected


@pytest.mark.parametrize(
    "rest",
    [
        "struct Line { P from, to; };",
        "struct Scene { int n; P* points; std::vector<P> kept; P first() const; };",
        "P* make(int n) { return (P*)malloc(n * sizeof(P) + 4); }",
        "void f(void* data) { P* p; cudaMalloc((void**)&p, 8); p = static_cast<P*>(data); }",
        "__global__ void k() { extern __shared__ float s[]; P* p = (P*)s; }",
    ],
)
def test_harmless_uses_leave_an_unsafe_fix(rest):
    (proposal,) = drafts(EIGHT, PAIR + rest)
    assert not proposal.fix.is_safe


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("§struct P { float a, b, c; };", "size or the layout of `P`"),
        (PAIR + "struct Dot { float mass; P at; };", "layout of `Dot`"),
        (PAIR + "struct Dot { P at; float mass; };", "layout of `Dot`"),
        (PAIR + "struct Dot : P { int id; };", "layout of `Dot`"),
        (PAIR + "typedef P Point; struct Line { Point a, b; }; struct Path { int n; Line l; };", "layout of `Path`"),
        (PAIR + "struct Dot { Unknown u; P at; };", "layout of `Dot`"),
        (PAIR + "struct Dot { int flag : 1; P at; };", "layout of `Dot`"),
        (PAIR + "template <class T> struct Box { int id; T item; }; Box<P> box;", "layout of `Box<P>`"),
        (PAIR + "std::pair<int, P> tagged;", "layout of `std::pair<int, P>`"),
        (PAIR + "#pragma pack(1)\nstruct Wire { char kind; P at; };", "layout of `Wire`"),
        ("#pragma pack(push, 1)\n" + PAIR, "is packed"),
        ("§struct P { float a, b; } __attribute__((packed));", "is packed"),
        ('§struct __attribute__((visibility("default"))) P { float a, b; };', "another attribute"),
        ("§struct EXPORTED P { float a, b; };", "another attribute"),
        ('#ifdef __cplusplus\nextern "C"\n#endif\nvoid f(void);\n' + PAIR, "also written for C"),
        (PAIR + "P* f(char* file) { return (P*)(file + 4); }", "k.cu:2 casts an address"),
        (PAIR + "P& f(float* a) { return reinterpret_cast<P&>(a[1]); }", "casts an address"),
        (PAIR + "P* f(float* a) { float* b = a + 1; return (P*)b; }", "casts an address"),
        (PAIR + "P* f(Arena& arena) { return (P*)arena.alloc(8); }", "casts an address"),
        (PAIR + "P* f(float* a) { a++; return (P*)a; }", "casts an address"),
        (PAIR + "float f() { float v[2] = {1, 2}; return ((P*)v)->a; }", "casts an address"),
    ],
)
def test_a_struct_is_left_alone(source, reason):
    assert reason in refusal(EIGHT, source)


def test_an_instance_whose_size_is_no_power_of_two_would_not_compile():
    assert drafts(BY_SIZE, TEMPLATE + "P<double> fine;")
    assert "`P<float3>`" in refusal(BY_SIZE, TEMPLATE + "P<float3> odd;")


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("io.cpp", '#include "p.h"\nstruct Saved { int version; P at; };', "layout of `Saved`"),
        ("later.h", "struct Saved { int version; P at; };", "layout of `Saved`"),
        ("io.cpp", '#include "p.h"\nP* read(char* file) { return (P*)&file[4]; }', "io.cpp:2 casts"),
        ("host.c", '#include "p.h"\nint main(void) { return 0; }', "host.c uses `P` too"),
    ],
)
def test_the_other_files_of_the_project_count(name, text, reason):
    assert drafts(EIGHT, PAIR, "p.h")
    Path(name).write_text(text)
    assert reason in refusal(EIGHT, PAIR, "p.h")


def test_a_namesake_in_another_program_does_not_count():
    Path("other.cu").write_text("struct P { float a, b; }; struct Dot { float mass; P at; };")
    assert drafts(EIGHT, PAIR)
