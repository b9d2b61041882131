"""The formulas that C++ host code gives for a launch's grid, scalars and allocations."""

import pytest

from ptxlint.core.formulas import evaluate, unknowns
from tests.inputs.test_launches import read

ENTRY = "_Z1kPfi"
KERNEL = "__global__ void k(float* a, int n) {}\n"
HELPERS = """
int cudaFree(void* p); int cudaMemcpy(void* to, const void* from, size_t bytes, int kind);
void exchange(float*& a, float*& b); void keep(float** p);
void check(int status) { if (status != 0) exit(1); }
int blocks_for(int n, int threads) { return (n + threads - 1) / threads; }
float* floats(int n) { float* p; check(cudaMalloc(&p, n * sizeof(float))); return p; }
template <class T> T* upload(const T* host, size_t n) { T* p; cudaMalloc(&p, n * sizeof(T)); return p; }
struct Shape { unsigned grid, block; };
Shape shape_for(int n) { Shape shape; shape.block = 32; shape.grid = (n + 31) / shape.block; return shape; }
[[noreturn]] void fail(const char* why);
Shape listed(unsigned n) { return {(n + 31) / 32, 32}; }
template <class T = float> std::vector<T> sample(size_t n) { std::vector<T> v(n); for (T& x : v) x = 1; return v; }
template <class T> T* copy(const std::vector<T>& v) { T* p; cudaMalloc(&p, v.size() * sizeof(T)); return p; }
int ask() { return atoi(getenv("N")); }
"""


def sizes(body, parameters="int n, bool flag"):
    text = f"{HELPERS} void go({parameters}) {{ {body} }}"
    return [site for launch in read(text, [ENTRY], KERNEL)[ENTRY].launches for site in launch.host_sizes]


def at(formula, n):
    """The value where the unknown that is called `n` has this one."""
    return evaluate(formula, {name: n for name in unknowns(formula) if name.startswith("n#")})


def allocation(body):
    (site,) = sizes(f"{body}; k<<<1, 32>>>(a, n);")
    found = site.allocations[0]
    return found and (at(found.size, 100), at(found.offset, 100))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("float* a; cudaMalloc(&a, 64)", (64, 0)),
        ("float* a = 0; check(cudaMalloc((void**)&a, n * sizeof(float)))", (400, 0)),
        ("float *a; do { int e = cudaMallocManaged(&a, 2 * n); if (e) exit(1); } while (0)", (200, 0)),
        ("float* a; cudaMallocAsync(reinterpret_cast<void**>(&a), (n - 1) * 4, 0)", (396, 0)),
        ("float* a = floats(n + 1); cudaMemcpy(a, 0, 4, 1)", (404, 0)),
        ("float* b = floats(7); float* a = floats(n)", (400, 0)),
        ("float* h = new float[n]; float* a = upload(h, n)", (400, 0)),
        ("auto h = sample(n); float* a = copy(h)", (400, 0)),
        ("float* a = (float*)copy(sample<double>(n))", (800, 0)),
        ("float* a; cudaMalloc(&a, n * sizeof(*a))", (400, 0)),
        ("float* a; cudaMalloc(&a, n * sizeof *a)", (400, 0)),
        ("float* a; double* h; cudaMalloc(&a, n * sizeof(h[0]))", (800, 0)),
        ("float* a; cudaMalloc(&a, n * sizeof(a))", (800, 0)),
        ("float* a = floats(n) + 3", (400, 12)),
        ("float* b = floats(2 * n); float* a = &b[n]", (800, 400)),
        ("char* b; cudaMalloc(&b, 64); float* a = (float*)(b + 8); a++", (64, 12)),
        ("void* b; cudaMalloc(&b, 64); auto a = static_cast<float*>(b)", (64, 0)),
        ("float* a = floats(1); cudaFree(a); cudaMalloc(&a, 8 * n)", (800, 0)),
        ("float* a = floats(1); float* b = floats(n); float* t = a; a = b; b = t", (400, 0)),
        ("thrust::device_vector<float> v(n); float* a = thrust::raw_pointer_cast(v.data())", (400, 0)),
        ("thrust::device_vector<float> v(9, 0); float* a = thrust::raw_pointer_cast(&v[1])", (36, 4)),
        ("std::vector<float> h(n); thrust::device_vector<float> v = h; float* a = v.data().get()", (400, 0)),
    ],
)
def test_the_allocation_of_a_pointer(body, expected):
    assert allocation(body) == expected


@pytest.mark.parametrize(
    "body",
    [
        "float* a; if (flag) cudaMalloc(&a, 4)",
        "float* a = floats(1); if (flag) a = floats(n)",
        "float* a = floats(1); if (flag) { cudaFree(a); cudaMalloc(&a, n); }",
        "float* a = floats(1); float* b = floats(n); exchange(a, b)",
        "float* a = floats(1); float* b = floats(n); std::swap(a, b)",
        "float* a = floats(1); float* b = floats(n); for (int i = 0; i < n; i++) { float* t = a; a = b; b = t; }",
        "float* a = floats(1); keep(&a)",
        "float* a = floats(1); float*& b = a; b = floats(n)",
        "float* b = floats(1); float*& a = b; b = floats(n)",
        "float* a = floats(1); auto grow = [&] { cudaMalloc(&a, 4 * n); }; grow()",
        "static float* a; if (!a) cudaMalloc(&a, n)",
        "float* a = floats(n); for (int i = 0; i < 3; i++) a += 4",
        "auto h = sample(n); h.push_back(1); float* a = copy(h)",
        "float* a = floats(padded(n))",
        "float* a = floats(ask()); n = ask()",
        'float* a = floats(n); scanf("%d", &n)',
        "float* a = floats(n); std::cin >> n",
        "float* a = floats(n); while (n > 9) n /= 2",
        "Cell* b; cudaMalloc(&b, 64); float* a = (float*)(b + 1)",
        "thrust::device_vector<float> v(1); v.resize(n); float* a = thrust::raw_pointer_cast(v.data())",
        "thrust::device_vector<float> v{4}; float* a = thrust::raw_pointer_cast(v.data())",
        "thrust::device_vector<float> v(1); grow(v); float* a = thrust::raw_pointer_cast(v.data())",
    ],
)
def test_an_allocation_that_is_in_doubt(body):
    assert allocation(body) is None


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("(n + 31) / 32", 4),
        ("blocks_for(n, 32)", 4),
        ("shape_for(n).grid", 4),
        ("listed(n).grid", 4),
        ("ceil(n / 32.0)", 4),
        ("(int)ceilf((float)n / 32)", 4),
        ("n / 32 + (n % 32 != 0)", 4),
        ("n % 32 ? n / 32 + 1 : n / 32", 4),
        ("std::min(n >> 5, 2)", 2),
        ("(unsigned char)(n * 3)", 44),
    ],
)
def test_the_formula_of_a_grid(grid, expected):
    (site,) = sizes(f"k<<<{grid}, 32>>>(0, n);")
    assert at(site.grid[0], 100) == expected
    assert unknowns(site.grid[0]) == [site.arguments[1]]


@pytest.mark.parametrize(
    ("before", "is_reached"),
    [
        ("", [True, True]),
        ("if (n % 32) return;", [True, False]),
        ("if (n % 32) fail(0);", [True, False]),
        ("check(n % 32);", [True, False]),
        ("if (flag) check(n % 32);", [True, True]),
        ("if (n > 0 && n != 64)", [False, True]),
        ("if (n % 32) flag = true;", [True, True]),
    ],
)
def test_the_conditions_of_a_launch(before, is_reached):
    (site,) = sizes(f"{before} k<<<1, 32>>>(0, n);")
    assert [all(at(condition, n) in (None, 1) for condition in site.conditions) for n in (64, 65)] == is_reached


@pytest.mark.parametrize(
    ("parameter", "between", "is_same"),
    [("const Tensor& x", "", True), ("Tensor x", "", True), ("Tensor& x", "x.resize(4);", False)],
)
def test_two_reads_of_a_size_are_one_value_unless_the_object_may_change(parameter, between, is_same):
    (site,) = sizes(f"int blocks = x.size(0); {between} k<<<blocks, 1>>>(0, x.size(0));", parameter)
    assert (site.grid[0] == site.arguments[1]) == is_same


@pytest.mark.parametrize(("between", "is_same"), [("", True), ("shrink();", False), ("n--;", False)])
def test_two_reads_of_a_member_are_one_value_unless_the_method_may_change_it(between, is_same):
    methods = f"void shrink() {{ n = other.n; }} void go() {{ int blocks = n; {between} k<<<blocks, 1>>>(0, n); }}"
    (launch,) = read(f"struct S {{ int n; {methods} }};", [ENTRY], KERNEL)[ENTRY].launches
    assert (launch.host_sizes[0].grid[0] == launch.host_sizes[0].arguments[1]) == is_same


def test_a_struct_that_may_be_a_copy_is_not_constructed():
    text = "struct P { int n; P(int unused) : n(96) {} }; void go(Other o) { P p(o.get()); k<<<1, p.n>>>(0, 0); }"
    (launch,) = read(text, [ENTRY], KERNEL)[ENTRY].launches
    assert launch.block[0] is None
