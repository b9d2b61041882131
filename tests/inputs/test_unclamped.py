"""Which problem sizes C++ host code lets into a launch unclamped, and how much shared memory it opts in to."""

import pytest

from ptxlint.core.launch import Unclamped
from tests.inputs.test_launch_sizes import ASSERT
from tests.inputs.test_launches import in_main, launches, read

PADDING = "printf(0); " * 80
HELPERS = f"""
int power_of_two(int n) {{ int p = 1; while (p < n) p *= 2; return p; }}
int smeared(int x) {{ --x; x |= x >> 1; x |= x >> 2; x |= x >> 4; x |= x >> 8; x |= x >> 16; return ++x; }}
int smaller(int a, int b) {{ return a < b ? a : b; }}
int pick(int n) {{ if (n <= 64) return 64; if (n <= 256) return 256; return 1024; }}
bool fits(int n) {{ if (n > 1024) return false; return true; }}
void insist(int n) {{ {PADDING} if (n > 1024) throw 1; }}
void fill(int n) {{ {PADDING} if (n < 1) exit(1); }}
bool supports(int n) {{ {PADDING} return n < 512; }}
"""


def only(body, parameters="int n, int m"):
    (launch,) = launches(f"{HELPERS} void go({parameters}) {{ {body} }}")
    return launch


@pytest.mark.parametrize(
    ("threads", "expected"),
    [
        ("int t = n", Unclamped("n")),
        ("int t = n / 4", Unclamped("n", 4)),
        ("int t = 2 * n + 1", Unclamped("n", 1, 2)),
        ("int t = (n + 31) / 32 * 32", Unclamped("n")),
        ("int t = (n + 31) & ~31", Unclamped("n")),
        ("int t = 32 * (int)ceil(n / 32.0)", Unclamped("n")),
        ("int t = n; if (n % 32) t += 32 - n % 32", Unclamped("n")),
        ("int t = power_of_two(n)", Unclamped("n")),
        ("int t = smeared(n)", Unclamped("n")),
        ("int t = 1 << (int)ceil(log2(n))", Unclamped("n")),
        ("int t = std::max(n, 32)", Unclamped("n")),
        ("int t = n < 32 ? 32 : n", Unclamped("n")),
        ("int t = n; if (t < 32) t = 32", Unclamped("n")),
        ("int t = n; if (n <= 0) return", Unclamped("n")),
        ("int t = n; if (n < 32) return", Unclamped("n")),
        ("int t = n; if (n % 32 != 0 || n != m) return", Unclamped("n")),
        ("int t = n; for (int i = 2; i < n; i++) if (i < n - 1) printf(0)", Unclamped("n")),
        ("int t = n; fill(n)", Unclamped("n")),
        ("int t = n; if (m > 1024) return", Unclamped("n")),
        ("int t = n * m; if (m > 8) return", Unclamped("n * m")),
        ("int t = std::min(n, 2048)", Unclamped("n", most=2048)),
        ("int t = n; if (n > 4096) return", Unclamped("n", most=4096)),
        ("unsigned short t = n", Unclamped("n", most=65535)),
    ],
)
def test_a_size_that_reaches_the_block(threads, expected):
    assert only(f"{threads}; k<<<1, t>>>(n, 0);").unclamped_block == (expected, None, None)


@pytest.mark.parametrize(
    "threads",
    [
        "int t = std::min(n, 1024)",
        "int t = std::min(n, m)",
        "int t = std::min(power_of_two(n), 512)",
        "int t = fminf(n, 1024)",
        "int t = smaller(n, 1024)",
        "int t = n > 1024 ? 1024 : n",
        "int t = n < 2048 ? n / 2 : 1024",
        "int t = n; if (t > 1024) t = 1024",
        "int t = n; if (t >= 1025) return",
        "int t = n; if (1024 < n) throw 1",
        "int t = n; if (n > m) return",
        "int t = n; cudaDeviceProp p; query(&p); if (n > p.maxThreadsPerBlock) exit(1)",
        "int t = n; if (n > 1024) fatal()",
        "int t = n; bool ok = true; if (n > 1024) ok = false; if (!ok) return",
        "int t = n; " + ASSERT.format("n > 0 && n <= 1024"),
        "int t = n; " + ASSERT.format("n == 64 || n == 128"),
        "int t = n * m; " + ASSERT.format("n * m <= 1024"),
        "int t = (n + 31) / 32 * 32; " + ASSERT.format("t <= 1024"),
        "int t = n / 4; " + ASSERT.format("n <= 4096"),
        "int t = power_of_two(n); " + ASSERT.format("n <= 1024"),
        "int t = n; if (!fits(n)) return",
        "int t = n; if (!supports(n)) return",
        "int t = n; insist(n)",
        "int t = n; google::Check_LEImpl(google::GetReferenceableValue(n + 0), 1024, 0)",
        "int t = n; switch (n) { case 32: case 64: break; default: return; }",
        "int t = pick(n)",
        "int t = n % 1024",
        "int t = n & 1023",
        "int t = n - n / 256 * 256",
        "int t = n / m",
        "unsigned char t = n",
        "int t = n; while (t > 1024) t /= 2",
        "int t = 32; while (t < n && t < 1024) t *= 2",
        "int t; cudaOccupancyMaxPotentialBlockSize(&m, &t, k, 0, n + 0)",
        "int t = library_choice(n + 0)",
    ],
)
def test_a_size_that_is_clamped(threads):
    assert not any(only(f"{threads}; k<<<1, t>>>(n, 0);").unclamped_block)


@pytest.mark.parametrize(
    ("body", "parameters"),
    [
        ("k<<<m, t>>>(n, 0);", "int n, int m, int t"),
        ("k<<<(n + t - 1) / t, t>>>(n, t);", "int n, int t"),
        ("k<<<std::min(80, (n - 1) / t + 1), t, t * 4>>>(n, t);", "int n, int t"),
        ("k<<<div_up(n, t), t>>>(n, t);", "int n, int t"),
        ("k<<<n / t, t>>>(n, t);", "int n, int t"),
        ("k<<<1, dim3(x, y), x * y * 4>>>(0, 0);", "int x, int y"),
        ("for (int t = 32; t <= 1024; t *= 2) k<<<1, t>>>(t, 0);", ""),
        ("k<<<1, p.maxThreadsPerBlock>>>(p.maxThreadsPerBlock, 0);", "const cudaDeviceProp& p"),
        ("k<<<c.blocks, c.threads>>>(c.n, 0);", "const Config& c"),
        ("k<<<1, n>>>(n, 0);", "unsigned char n"),
    ],
)
def test_a_block_that_the_caller_chooses(body, parameters):
    launch = only(body, parameters)
    assert not any(launch.unclamped_block)
    assert launch.unclamped_shared is None


@pytest.mark.parametrize(
    ("body", "parameters", "expected"),
    [
        ("k<<<x.size(0), x.size(1)>>>(0, 0);", "Tensor x", Unclamped("x.size(1)")),
        ("const auto w = x.size(1); k<<<4, w>>>(0, 0);", "const Tensor& x", Unclamped("w")),
        ("k<<<4, t->ne[0]>>>(t->ne[0], 0);", "const Tensor* t", Unclamped("t->ne[0]")),
        ("k<<<total / width, width>>>(width, 0);", "int total, int width", Unclamped("width")),
        ("float* a; cudaMalloc(&a, n * 4); k<<<1, n>>>(0, 0);", "int n", Unclamped("n", may_be_chosen=True)),
        ("k<<<1, threads>>>(threads, 0);", "int threads", Unclamped("threads", may_be_chosen=True)),
        ("int threads = n; k<<<1, threads>>>(n, 0);", "int n", Unclamped("n")),
        ("k<<<1, p.n>>>(p, 0);", "const Parameters& p", Unclamped("p.n")),
        ("k<<<4, t>>>(4 * t, 0);", "int t", Unclamped("t", may_be_chosen=True)),
        ("float* a; cudaMalloc(&a, m * n * 4); k<<<m, n>>>(0, 0);", "int n, int m", Unclamped("n", may_be_chosen=True)),
        ("if (n <= 1024) return; k<<<1, n>>>(n, 0);", "int n", Unclamped("n")),
        ("run([&] { k<<<1, n>>>(n, 0); });", "int n", Unclamped("n")),
        ("k<<<256, (n + 255) / 256>>>(n, 0);", "int n", Unclamped("n", 256)),
    ],
)
def test_what_shows_a_problems_size(body, parameters, expected):
    assert only(body, parameters).unclamped_block[0] == expected


@pytest.mark.parametrize(
    "reading",
    [
        "int n = atoi(argv[1]);",
        "int n = 64; if (argc > 1) n = std::stoi(argv[1]);",
        'int n; scanf("%d", &n);',
        "int n; std::cin >> n;",
    ],
)
def test_a_size_from_the_programs_input_has_the_launching_functions_name(reading):
    (launch,) = launches("void go(int rows) { k<<<dim3(1, rows), rows>>>(rows, 0); }" + in_main(f"{reading} go(n);"))
    expected = Unclamped("rows", by_default=64 if "64" in reading else None)
    assert (launch.unclamped_block[0], launch.unclamped_grid[1]) == (expected, expected)


@pytest.mark.parametrize(
    "text",
    [
        "void go(int n) { k<<<1, n>>>(n, 0); } void all() { go(64); go(256); }",
        "struct S { void go(int n) { k<<<1, n>>>(n, 0); } };" + in_main("S s; s.go(64);"),
        "void go(int n) { k<<<1, n>>>(n, 0); }" + in_main("int n = atoi(argv[1]); if (n > 512) return 1; go(n);"),
    ],
)
def test_callers_that_keep_a_size_small(text):
    found = launches(text)
    assert found
    assert not any(size for launch in found for size in launch.unclamped_block)


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        ("struct S { int n; void set(V& v) { n = v.size(); } void go() { GO } };", True),
        ("struct S { int n; S(int count) : n(count) {} void go(); }; void S::go() { GO }", True),
        ("int n = 8; void go() { GO }" + in_main("n = atoi(argv[1]); go();"), True),
        ("struct P { int n; }; void go(const P& p) { int n = p.n; GO }", True),
        ("struct P { int n; }; void go(int size) { P p; p.n = size; int n = p.n; GO }", True),
        ("struct S { int n; S(int count) : n(min(count, 1024)) {} void go() { GO } };", False),
        ("struct S { int n; S(int count) : n(count) { if (count > 1024) throw 1; } void go() { GO } };", False),
        ("struct S { int n = 256; void go() { GO } };", False),
        ("struct S { int n; S() : n(256) {} void go() { GO } };", False),
        ("const int most = 256; struct S { int n; S() : n(most) {} void go() { GO } };", False),
        ("struct S { int n; S(int count) : n(count) {} void go() { GO } };" + in_main("S(64).go();"), False),
        ("int n; void read(char* s) { n = atoi(s); if (n > 1024) exit(1); } void go() { GO }", False),
        ("extern int n; void go() { GO }", False),
    ],
)
def test_a_size_in_a_member_or_a_global_variable(text, is_found):
    (launch,) = launches(text.replace("GO", "k<<<1, n>>>(n, 0);"))
    assert (launch.unclamped_block[0] is not None) == is_found


def test_a_block_that_an_earlier_launch_shows_to_be_chosen():
    found = launches("void go(int n, int t) { k<<<(n + t - 1) / t, t>>>(n, 0); k<<<1, t>>>(t, 0); }")
    assert [launch.unclamped_block[0] for launch in found] == [None, None]


def test_the_grid_and_shared_memory():
    launch = only("k<<<dim3(n, (m + 7) / 8, std::min(m, 65535)), 32, n * sizeof(float)>>>(n, m);")
    assert launch.unclamped_grid == (None, Unclamped("m", 8), None)
    assert launch.unclamped_shared == Unclamped("n", 1, 4)


def opting(amount, kernel="k"):
    return f"cudaFuncSetAttribute({kernel}, cudaFuncAttributeMaxDynamicSharedMemorySize, {amount});"


LAUNCH = "k<<<1, 1, 90000>>>(0, 0);"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (opting(60_000) + LAUNCH, 60_000),
        (opting(60_000) + opting(99_000) + LAUNCH, 99_000),
        (opting(99_000) + opting(60_000) + LAUNCH, 60_000),
        (opting(60_000) + LAUNCH + opting(99_000), 60_000),
        (f"if (n) {opting(99_000)} else {opting(60_000)} {LAUNCH}", 99_000),
        (f"{opting(99_000)} switch (n) {{ case 1: break; default: {opting(60_000)} }} {LAUNCH}", 99_000),
        (f"{opting(99_000)} auto later = [] {{ {opting(60_000)} }}; {LAUNCH}", 99_000),
        (f"{opting(60_000)} for (;;) {{ if (n) {LAUNCH} {opting(99_000)} }}", 99_000),
        (f"static bool done; if (!done) {{ {opting(60_000)} done = true; }} {LAUNCH}", 60_000),
        (f"do {{ if ({opting(60_000)[:-1]} != 0) exit(1); }} while (0); {LAUNCH}", 60_000),
        (f"allow(k, 60000); {LAUNCH}", 60_000),
        (opting("n") + LAUNCH, None),
        (opting(60_000) + opting("n", "pointer") + LAUNCH, None),
    ],
)
def test_the_amount_that_is_opted_in_to(body, expected):
    wrapper = f"template <class F> void allow(F kernel, int bytes) {{ {opting('bytes', 'kernel')} }}"
    (launch,) = launches(f"{wrapper} void go(int n) {{ {body} }}")
    assert (launch.may_opt_in, launch.opted_in_bytes) == (True, expected)


def test_an_opt_in_after_the_launch_is_too_late():
    assert not only(LAUNCH + opting(99_000)).may_opt_in


def test_an_opt_in_in_another_function_may_come_first():
    (launch,) = launches(f"void prepare() {{ {opting(99_000)} }} void go() {{ {LAUNCH} }}")
    assert launch.opted_in_bytes == 99_000


def test_an_opt_in_is_for_one_instance_of_a_template():
    small, large = "_Z1tILi1EEvv", "_Z1tILi2EEvv"
    body = opting(99_000, "t<1>") + "t<1><<<1, 1, 90000>>>(); t<2><<<1, 1, 90000>>>();"
    found = read(in_main(body), (small, large), "template <int N> __global__ void t() {}\n")
    assert [found[entry].launches[0].may_opt_in for entry in (small, large)] == [True, False]


@pytest.mark.parametrize(
    ("allowed", "asked", "exceeds"),
    [
        ("n * 4", "n * 4", False),
        ("n * 8", "4 * n", False),
        ("m * 4", "n * 8", False),
        ("n * 4", "n * 4 + 128", True),
        ("n * m", "n * m * sizeof(float)", True),
    ],
)
def test_an_opt_in_of_a_run_time_amount(allowed, asked, exceeds):
    assert only(f"{opting(allowed)} k<<<1, 1, {asked}>>>(0, 0);").exceeds_opt_in == exceeds


@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        ("int n = argc > 1 ? atoi(argv[1]) : 1026;", 1024),
        ("int n = 2000; if (argc > 1) n = atoi(argv[1]);", 1998),
        ("int n = atoi(argv[1]);", None),
        ("int n = (argc > 1 ? atoi(argv[1]) : 2000) * atoi(argv[2]);", None),
    ],
)
def test_what_a_launch_asks_for_by_default(reading, expected):
    (launch,) = launches(in_main(f"{reading} k<<<1, n - 2>>>(n, 0);"))
    assert launch.unclamped_block[0].by_default == expected
