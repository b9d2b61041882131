"""Launch facts from host code. The tables need no compiler: their text is what a preprocessor would leave."""

import pickle

import pytest

from ptxlint.core.launch import Launch
from ptxlint.inputs.cuda.launches.entries import read_launches
from ptxlint.toolchain.preprocessed import OwnCode
from tests.inputs.loading import Loading, write

K = "_Z1kif"
LIBRARY = "int printf(const char* format, ...); void swap(int& a, int& b); void by_value(int n);\n"
LIBRARY += "".join(
    f"int {name}(int a, int b, int c);\n"
    for name in ("min", "max", "fminf", "log2", "div_up", "cudaMalloc", "cudaFuncSetAttribute")
)
SIZES = """
struct S { dim3 grid; dim3 block; S(const dim3& block, int n) : grid(n), block(block) {} };
template <class K> void go(const S& s, K kernel) { kernel<<<s.grid, s.block>>>(0, 0); }
"""
CONFIG = """
struct C {
    cudaLaunchConfig_t config;
    C(const S& s) { config = {}; config.blockDim = s.block; }
    C& operator=(const C&) = delete;
};
"""


def read(text, entries=(K,), kernel="__global__ void k(int n, float x) {}\n"):
    text = kernel + text
    code = OwnCode(text, [("/k.cu", line) for line in range(1, text.count("\n") + 2)])
    return read_launches(code, LIBRARY + text, entries, "/k.cu").kernels


def launches(text):
    found = read(text)
    return found[K].launches if found else ()


def in_main(body):
    return f"int main(int argc, char** argv) {{ {body} }}"


@pytest.mark.parametrize(
    ("before", "body", "threads"),
    [
        ("", "k << <1, 96 >> > (0, 0);", [96]),
        ("", "dim3 t(32); t = dim3(96); k<<<1, t>>>(0, 0);", [96]),
        ("", "dim3 t; t.x = 96; k<<<1, t>>>(0, 0);", [96]),
        ("", "int n = 48; dim3 t(n), u(n * n); t.x *= 2; k<<<u, t>>>(0, 0);", [96]),
        ("", 'int n = 96; printf("%d", n); by_value(n); k<<<1, n>>>(n, 0);', [96]),
        ("", "const int n = 97; k<<<1, (n) - 1>>>(0, 0);", [96]),
        ("", "k<<<1, std::min(96, 1 << 10)>>>(0, 0);", [96]),
        ("", "k<<<1, (unsigned char)352>>>(0, 0);", [96]),
        ("", "k<<<1, -193 / -2 + -1 % 2 + 1>>>(0, 0);", [96]),
        ("", "k<<<1, 0140>>>(0, 0);", [96]),
        ("", "k<<<1, 24 * sizeof(float)>>>(0, 0);", [96]),
        ("", "k<<<1, 2048>>>(0, 0);", [2048]),
        ("", "auto p = &k; p<<<1, 96>>>(0, 0);", [96]),
        ("", "cudaLaunchKernel((void*)k, 1, 96, 0, 0, 0);", [96]),
        ("", "cudaLaunchConfig_t c = {0}; c.blockDim = 96; cudaLaunchKernelEx(&c, k, 0, 0);", [96]),
        ("", "int n = 96; each([&](int i) { k<<<i, n>>>(0, 0); });", [96]),
        ("", "int n = 96; for (int i = 0; i < argc; ++i) k<<<i, n>>>(0, 0); n = 1;", [96]),
        ("", "int n = 32; do { n = 96; } while (0); k<<<1, n>>>(0, 0);", [96]),
        ("", "int n = 96; if (argc) { n = 1; return 1; } k<<<1, n>>>(0, 0);", [96]),
        ("", "int n = 96; { int n = 32; } k<<<1, n>>>(0, 0);", [96]),
        ("", "k<<<1, 64>>>(0, 0); k<<<1, argc>>>(0, 0);", [64, None]),
        ("namespace a { enum { W = 31, X }; constexpr int N = 3 * X; }", "k<<<1, a::N>>>(0, 0);", [96]),
        ("namespace a { const int N = 96; } using namespace a;", "k<<<1, N>>>(0, 0);", [96]),
        ("struct C { static const int N = 96; };", "k<<<1, C::N>>>(0, 0);", [96]),
        ("int n = 96;", "k<<<1, n>>>(0, 0);", [96]),
        ("template <int N> void go() { k<<<1, N>>>(0, 0); }", "go<96>(); go<32>();", [96, 32]),
        ("template <class K> void go(K f, dim3 t) { f<<<1, t>>>(0, 0); }", "go(k, 96);", [96]),
        ("template <class T> T twice(T n) { return 2 * n; }", "k<<<1, twice(48)>>>(0, 0);", [96]),
        ("void go(int n = 96) { k<<<1, n>>>(0, 0); }", "go();", [96]),
        ("void k(int n) { k<<<1, n>>>(0, 0); }", "k(96);", [96]),
        # A struct may carry the sizes.
        ("struct S { dim3 g, b; };", "const S s = {1, 96}; k<<<s.g, s.b>>>(0, 0);", [96]),
        (SIZES, "dim3 t(96); go(S(t, 2), k);", [96]),
        (SIZES, "const S s = {48, 2}; go(s, k);", [48]),
        (SIZES, "S s(96, 2); s.block.x = argc; go(s, k);", [None]),
        (SIZES + CONFIG, "auto c = C(S(96, 2)); cudaLaunchKernelEx(&c.config, k, 0, 0);", [96]),
        ("struct S { dim3 b; void grow() { b.x++; } };", "S s = {64}; s.grow(); k<<<1, s.b>>>(0, 0);", [None]),
        ("struct S { dim3 b; S(int n) : b(n) { this->b.x++; } };", "S s(64); k<<<1, s.b>>>(0, 0);", [None]),
        ("struct S { dim3 b; S(int n) : b(n) {} S(long n) : b(2 * n) {} };", "k<<<1, S(64).b>>>(0, 0);", [None]),
        ("struct S { int n[2]; dim3 b; };", "S s = {1, 64, 96}; k<<<1, s.b>>>(0, 0);", [None]),
        # A test of a run-time size gives it.
        ("", "int n = argc; switch (n) { case 4: k<<<1, n>>>(0, 0); break; case 96: k<<<1, n>>>(0, 0); }", [4, 96]),
        ("", "int n = argc; switch (n) { case 4: case 96: k<<<1, n>>>(0, 0); }", [None]),
        ("", "int n = argc; switch (n) { case 4: break; default: k<<<1, n>>>(0, 0); }", [None]),
        ("", "int n = argc; if (n == 96) k<<<1, n>>>(0, 0); else k<<<2, n>>>(0, 0);", [96, None]),
        ("", "int n = argc; if (n == 96) f(); k<<<1, n>>>(0, 0);", [None]),
        # A launch that cannot happen is no fact.
        ("", "int n = 2048; if (n <= 1024) k<<<1, n>>>(0, 0); else k<<<2, n / 2>>>(0, 0);", [1024]),
        ("", "int n = 2048; if (n > 1024) exit(1); k<<<1, n>>>(0, 0);", []),
        ("", "int n = 2048; n < 1025 ? void(0) : __assert_fail(); k<<<1, n>>>(0, 0);", []),
        ("", "switch (2) { case 1: k<<<1, 1>>>(0, 0); break; case 2: case 3: k<<<1, 96>>>(0, 0); }", [96]),
        ("void go() { k<<<1, 2048>>>(0, 0); }", "if (false) go();", []),
        # Whatever may have changed is unknown.
        ("", "int n = 64; if (argc) n *= 2; k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; argc && (n = 1); k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; while (argc) { k<<<1, n>>>(0, 0); n++; }", [None]),
        ("", "int n = 64; for (;;) { if (argc) break; n = 1; } k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; switch (argc) { case 1: n = 2; break; } k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; again: k<<<1, n>>>(0, 0); n += 1; goto again;", [None]),
        ("", "int n = 64; try { f(); n = 1; } catch (...) {} k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; best(&n); k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64, m = 1; swap(m, n); k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; undeclared(n); k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; std::cin >> n; k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; int& r = n; r = 1; k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; auto f = [&] { n = 1; }; f(); k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; auto f = [&] { k<<<1, n>>>(0, 0); }; n = 1; f();", [None]),
        ("", "int n = 64; auto f = [](int& r) { r = 1; }; f(n); k<<<1, n>>>(0, 0);", [None]),
        ("", "int n = 64; auto f = [](int n) { k<<<1, n>>>(0, 0); };", [None]),
        ("", "int n = 64, m = 1; (argc ? n : m) = 2; k<<<1, n>>>(0, 0);", [None]),
        ("", "dim3 t(64); set(&t.x); k<<<1, t>>>(0, 0);", [None]),
        ("", "k<<<1, 1 / 0>>>(0, 0);", [None]),
        ("", "k<<<1, 2147483647 + 1>>>(0, 0);", [None]),
        ("void grow(dim3& t) { t.x = 1; }", "dim3 t(64); grow(t); k<<<1, t>>>(0, 0);", [None]),
        ("struct R { R(int& n); };", "int n = 64; R r(n); k<<<1, n>>>(0, 0);", [None]),
        ("int n = 64; void set() { n = 1; }", "set(); k<<<1, n>>>(0, 0);", [None]),
        ("int n = 64; void elsewhere();", "elsewhere(); k<<<1, n>>>(0, 0);", [None]),
        ("const int n = 64;", "for (int n : sizes) k<<<1, n>>>(0, 0);", [None]),
        ("const int n = 64;", "auto [n, m] = sizes; k<<<1, n>>>(0, 0);", [None]),
        ("const int n = 64;", "enum { n = 1 }; k<<<1, n>>>(0, 0);", [None]),
        ("const int n = 64; struct B { int n; }; struct S : B { void go() { k<<<1, n>>>(0, 0); } };", "", [None]),
        ("namespace a { const int n = 64; }", "k<<<1, n>>>(0, 0);", [None]),
        ("int size(int) { return 1; } int size(float) { return 2; }", "k<<<1, size(1.f)>>>(0, 0);", [None]),
        ("void go(int n) { k<<<1, n>>>(0, 0); }", "go(64); later(go);", [64, None]),
        ("void go(int n) { k<<<1, n>>>(0, 0); if (n > 1) go(n / 2); }", "go(64);", [64, None]),
        ("", "k<<<1, 64>>>(0, 0); launch_somehow(k);", [64, None]),
        ("void (*table[])(int, float) = {k};", "k<<<1, 64>>>(0, 0); table[0]<<<1, 1>>>(0, 0);", [64, None]),
    ],
)
def test_the_block(before, body, threads):
    assert [each.block[0] for each in launches(before + "\n" + in_main(body))] == threads


def test_another_file_may_call_a_function_that_is_not_static():
    text = "void go(int n) { k<<<1, n>>>(0, 0); } void run() { go(64); }"
    assert {each.block for each in launches(text)} == {(64, 1, 1), (None, 1, 1)}
    assert {each.block for each in launches("static " + text)} == {(64, 1, 1)}


def test_all_that_is_known_of_a_launch():
    (launch,) = launches("void go(int h) {\n k<<<dim3(4, h), dim3(32, h), 64 * sizeof(double)>>>(2.9, 1); }")
    expected = Launch((32, None, 1), (4, None, 1), 512, False, (2, 1.0), frame=launch.frame)
    assert launch.without_limits._replace(host_sizes=()) == expected
    assert launch.frame[:2] == ("/k.cu", 3)


@pytest.mark.parametrize(
    ("grid", "is_rounded_up"),
    [
        ("(argc + 255) / 256", True),
        ("(v.size() + 256 - 1) / 256", True),
        ("(argc - 1) / 256 + 1", True),
        ("argc / 256 + (argc % 256 != 0)", True),
        ("ceil(argc / 256.0)", True),
        ("(1000 + 255) / 256", True),
        ("(1024 + 255) / 256", False),
        ("(1024 - 1) / 256 + 1", False),
        ("argc / 256", False),
        ("ceil(argc / 256)", False),
        ("(argc + 511) / 512", False),
    ],
)
def test_a_grid_that_is_rounded_up(grid, is_rounded_up):
    (launch,) = launches(in_main(f"int blocks = {grid}; k<<<blocks, 256>>>(0, 0);"))
    assert launch.is_rounded_up == is_rounded_up


@pytest.mark.parametrize(
    ("call", "may_opt_in"),
    [
        ("", False),
        ("cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 1);", True),
        ("cudaFuncSetAttribute(pointer, cudaFuncAttributeMaxDynamicSharedMemorySize, 1);", True),
        ("cudaFuncSetAttribute(k, cudaFuncAttributePreferredSharedMemoryCarveout, 1);", False),
        ("prepare(k);", True),
    ],
)
def test_the_opt_in_to_more_shared_memory(call, may_opt_in):
    assert launches(in_main(f"{call} k<<<1, 1, 65536>>>(0, 0);"))[0].may_opt_in == may_opt_in


def blocks(found):
    return {entry: [each.block[0] for each in kernel.launches] for entry, kernel in found.items()}


def test_a_namesake_lends_nothing():
    kernels = "namespace a { __global__ void k() {} } namespace b { __global__ void k() {}"
    found = read("void go() { k<<<1, 64>>>(); } }", ["_ZN1a1kEv", "_ZN1b1kEv"], kernels)
    assert blocks(found) == {"_ZN1b1kEv": [64]}


def test_each_instance_of_a_template_has_its_own_launches():
    entries = ["_Z1kIfLi1EEvv", "_Z1kIdLi1EEvv", "_Z1kIfLi2EEvv"]
    host = """typedef double real;
        void go() { k<float, 1><<<1, 32>>>(); k<real, 1><<<1, 64>>>(); k<float, 2><<<1, 96>>>(); }"""
    found = read(host, entries, "template <class T, int N> __global__ void k() {}")
    assert blocks(found) == dict(zip(entries, ([32], [64], [96]), strict=True))


def test_overloads_keep_only_what_their_launches_agree_on():
    kernels = "__global__ void k(int* a) {} __global__ void k(float* a) {}"
    found = read("void go() { k<<<1, 32>>>(a); k<<<1, 64>>>(b); }", ["_Z1kPi", "_Z1kPf"], kernels)
    assert blocks(found) == {"_Z1kPi": [None], "_Z1kPf": [None]}
    assert found["_Z1kPi"].is_open


def test_a_run_time_size_is_not_worth_asking_the_host_compiler():
    assert not read(in_main("k<<<1, atoi(argv[1]) * 2>>>(0, 0);"))[K].is_open
    assert read(in_main("k<<<1, shape.threads()>>>(0, 0);"))[K].is_open


def test_the_host_compiler_settles_what_the_source_leaves_open(project):
    source = """
#ifdef __CUDA_ARCH__
#define THREADS 32
#else
#define THREADS 64
#endif
namespace { __global__ void hidden(int n) {} }
template <class T> __global__ void deduced(T* a) {}
__global__ void plain() {}
struct Shape { int n; dim3 block() const { return dim3(n, 2); } };
int main(int count, char**) {
    Shape shape{48};
    hidden<<<count, shape.block()>>>(7);
    deduced<<<1, 96>>>((float*)0);
    deduced<<<1, 128>>>((int*)0);
    plain<<<1, THREADS>>>();
}
"""
    unit = Loading(write(project, {"k.cu": source})).unit
    assert [each.block for each in unit.hints["_Z5plainv"].launches] == [(64, 1, 1)]
    found = pickle.loads(pickle.dumps(unit.find_launches))()
    assert [each.block for each in found.pop("_Z7deducedIfEvPT_")] == [(96, 1, 1)]
    assert [each.block for each in found.pop("_Z7deducedIiEvPT_")] == [(128, 1, 1)]
    ((hidden,),) = found.values()
    assert (hidden.block, hidden.grid, hidden.arguments, hidden.frame.line) == ((48, 2, 1), (None, 1, 1), (7,), 13)
