"""`split-access` blames the struct that one `alignas` would move whole, and words Numba's edits in Numba's terms."""

import pytest

import ptxlint
from ptxlint.core.remedy import AlignStruct

HEADER = """#define HD __host__ __device__
namespace geo {
class Vec {
public:
    HD Vec(float a, float b) : x(a), y{b} {}
    HD Vec operator+(const Vec& o) const { return Vec(x + o.x, y + o.y); }
private:
    float x, y;
};
}
typedef struct { float u, v; } Texel;
"""
CUDA = """#include <types.h>
#define I int i = blockIdx.x * blockDim.x + threadIdx.x
struct Body { float x, y, z, m; };
struct Particle { Body now, before; };
struct Pixel { unsigned char r, g, b, a; };
struct Edge { int from, to; };
struct Graph { const Edge* edges; const float* weights; };
struct Complex { float r, i; };
struct Segment { Complex a, b; };
struct Mixed { double key; int a, b; };
struct Tagged { float x, y, z; short kind; char flag, level; };
struct Shifted { float m; Complex c; float q; };
struct Ray { float v[8]; };
struct Star { float x, y, z, m, vx, vy, vz, age; };
struct Boid { float x, y, vx, vy; };
struct Three { float x, y, z; };
struct alignas(8) Whole { float r, i; };
template <class T> struct Pair { T a, b; };
template <class K, class V> struct Entry { K key; V value; };
template <class T, int N> struct Vector { T v[N]; };
__device__ Pixel palette[256];

__global__ void a_class(const geo::Vec* a, geo::Vec* o) { I; o[i] = a[i] + o[i]; }
extern "C" __global__ void no_tag(const Texel* a, float* o) { I; o[i] = a[i].u * a[i].v; }
__global__ void nested(const Particle* p, Particle* o) { I; o[i] = p[i]; }
__global__ void outer(const Segment* s, float* o) { I; Segment t = s[i]; o[i] = t.a.r * t.b.i - t.a.i * t.b.r; }
__global__ void mixed(const Mixed* a, const int* order, Mixed* o) { I; o[i] = a[order[i]]; }
__global__ void only_copied(const Tagged* a, Tagged* o) { I; o[i] = a[i]; }
__global__ void neighbours(Complex* o) { I; o[2 * i] = {1.f, 2.f * i}; o[2 * i + 1] = {3.f, 4.f * i}; }
__global__ void variable(int* o) { I; Pixel p = palette[o[i] & 255]; o[i] = p.r * p.g + p.b * p.a; }
__global__ void cast(const char* image, size_t pitch, int* o) {
    I;
    const Pixel* row = (const Pixel*)(image + blockIdx.y * pitch);
    Pixel p = row[i];
    o[i] = p.r + p.g + p.b;
}
__global__ void member(Graph g, float* o) {
    I;
    Edge e = g.edges[i];
    o[i] = e.from * e.to;
}
__global__ void used_under_a_condition(const Body* bodies, int n, float* o) {
    I;
    float sum = 0;
    for (int j = 0; j < n; j++) {
        Body q = bodies[j];
        if (q.x * i + q.y > 1) sum += sqrtf(q.z + q.m);
    }
    o[i] = sum;
}
__global__ void first_half(const Star* s, int n, float* o) {
    I;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += (s[j].x * i + s[j].y) * s[j].z + s[j].m;
    o[i] = sum;
}
__global__ void first_pair(const Boid* b, int n, float* o) {
    I;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += b[j].x * i + b[j].y;
    o[i] = sum;
}
__global__ void one_pair_of_many(const Star* s, int n, float* o) {
    I;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += (s[j].x * i + s[j].y) * s[j].vx + s[j].age;
    o[i] = sum;
}
__global__ void fields_apart(const Boid* b, int n, float* o) {
    I;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += b[j].y * i + b[j].vx;
    o[i] = sum;
}
__global__ void unrolled(const Complex* c, float* o) {
    I;
    float sum = 0;
    for (int j = 0; j < 4; j++) sum += c[j].r * i + c[j].i;
    o[i] = sum;
}
__global__ void field_by_field(const Complex* a, Complex* o) { I; o[i].r = a[i].r * 2; o[i].i = a[i].i * 3; }
template <class T> __global__ void instances(const Pair<T>* p, T* o) { I; o[i] = p[i].a * p[i].b; }
template __global__ void instances(const Pair<float>*, float*);
template __global__ void instances(const Pair<double>*, double*);
__global__ void loaded_pointer(Complex** rows, float* o) { I; Complex c = rows[blockIdx.y][i]; o[i] = c.r * c.i; }
__global__ void any_length(const Vector<float, 4>* a, Vector<float, 4>* o) { I; o[i] = a[i]; }
__global__ void two_types(const Entry<int, float>* e, float* o) { I; o[i] = e[i].key * e[i].value; }

__global__ void crossed(const Complex* a, Complex* o) { I; o[i].r = a[i].i * 2; o[i].i = a[i].r * 3; }
__global__ void aligned_in_place(const Whole* a, Whole* o) {
    I;
    o[i].r += a[i].r * 2 - a[i].i;
    o[i].i += a[i].i * 2 + a[i].r;
}
__global__ void as_numbers(const Complex* c, float* o) {
    I;
    const float* f = (const float*)c;
    o[i] = f[2 * i] * f[2 * i + 1];
}
__global__ void large(const Ray* rays, float* o) {
    I;
    Ray r = rays[i];
    for (int k = 0; k < 9999; k++) o[i] = o[i] * r.v[0] + r.v[1] * r.v[2] + r.v[3] * r.v[4] + r.v[5] * r.v[6] + r.v[7];
}
__global__ void half_used(const Particle* p, float* o) { I; Body b = p[i].now; o[i] = b.x * b.y + b.z * b.m; }

__global__ void twelve_bytes(const Three* a, Three* o) { I; o[i] = a[i]; }
__global__ void one_for_a_block(const Complex* c, float* o) { I; Complex k = c[blockIdx.x]; o[i] = o[i] * k.r + k.i; }
__global__ void a_leaders_store(Complex* o, const float* a) { if (threadIdx.x == 0) o[blockIdx.x] = {a[0], a[9]}; }
__global__ void would_move(const Shifted* a, float* o) { I; Complex c = a[i].c; o[i] = c.r * c.i; }
__global__ void short_circuit(const Complex* a, float* o) { I; if (a[i].r > 0) o[i] = a[i].i; }
__global__ void aligned_neighbours(Whole* o) { I; o[2 * i] = {1.f, 2.f * i}; o[2 * i + 1] = {3.f, 4.f * i}; }
"""
NUMBA = """import numpy as np
from numba import cuda
PACKED = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4")])
ALIGNED = np.dtype([("x", "f4"), ("y", "f4")], align=True)
@cuda.jit("void(uint8[:, :, :], uint8[:, :, :])")
def channels(image, out):
    x, y = cuda.grid(2)
    for c in range(4):
        out[y, x, c] = 255 - image[y, x, c]
@cuda.jit
def channel_loop(image, out):
    i = cuda.grid(1)
    for c in range(image.shape[1]):
        out[i, c] = 255 - image[i, c]
@cuda.jit
def colours_in_place(image):
    i = cuda.grid(1)
    for c in range(3):
        image[i, c] = 255 - image[i, c]
@cuda.jit
def stereo(sound, out):
    i = cuda.grid(1)
    out[i, 0], out[i, 1] = sound[i, 1], sound[i, 0]
@cuda.jit
def three_channels(image, out):
    i = cuda.grid(1)
    out[i] = image[i, 0] + image[i, 1] + image[i, 2]
@cuda.jit
def four_of_many(table, out):
    i = cuda.grid(1)
    out[i] = table[i, 0] + table[i, 1] + table[i, 2] + table[i, 3]
@cuda.jit
def packed(points, out):
    i = cuda.grid(1)
    out[i] = points[i].x * points[i].y
@cuda.jit
def copied(points, out):
    i = cuda.grid(1)
    out[i] = points[i]
def main():
    out = np.zeros(4096, np.float32)
    channel_loop[16, 256](np.zeros((4096, 4), np.uint8), np.zeros((4096, 4), np.uint8))
    colours_in_place[16, 256](np.zeros((4096, 4), np.uint8))
    stereo[16, 256](np.zeros((4096, 2), np.int16), np.zeros((4096, 2), np.int16))
    three_channels[16, 256](np.zeros((4096, 3), np.uint8), out)
    four_of_many[16, 256](np.zeros((4096, 99), np.uint8), out)
    packed[16, 256](np.zeros(4096, PACKED), out)
    copied[16, 256](np.zeros(4096, ALIGNED), np.zeros(4096, ALIGNED))
"""


def checked(path, text):
    path.write_text(text)
    report = ptxlint.check(path, select=["split-access", "uncoalesced-access"], min_severity="note", cache=False)
    assert not report.errors
    return report


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    folder = tmp_path_factory.mktemp("structs")
    (folder / "Makefile").touch()
    (folder / "include").mkdir()
    (folder / "include" / "types.h").write_text(HEADER)
    return checked(folder / "k.cu", CUDA)


@pytest.fixture(scope="module")
def numba(tmp_path_factory):
    return checked(tmp_path_factory.mktemp("records") / "k.py", NUMBA)


def causes(report, kernel, rule="split-access"):
    def is_in_kernel(site):
        return any(name == kernel or f"{len(kernel)}{kernel}" in name for name in site.kernels)

    return [cause for cause in report.causes if cause.rule == rule and any(map(is_in_kernel, cause.sites))]


@pytest.mark.parametrize(
    ("kernel", "declaration"),
    [
        ("a_class", "class alignas(8) Vec"),
        ("no_tag", "typedef struct alignas(8) { ... } Texel"),
        ("nested", "struct alignas(16) Body"),
        ("outer", "struct alignas(16) Segment"),
        ("mixed", "struct alignas(16) Mixed"),
        ("only_copied", "struct alignas(16) Tagged"),
        ("neighbours", "struct alignas(8) Complex"),
        ("variable", "struct alignas(4) Pixel"),
        ("cast", "struct alignas(4) Pixel"),
        ("member", "struct alignas(8) Edge"),
        ("used_under_a_condition", "struct alignas(16) Body"),
        ("loaded_pointer", "struct alignas(8) Complex"),
        ("first_half", "struct alignas(16) Star"),
        ("first_pair", "struct alignas(16) Boid"),
        ("unrolled", "struct alignas(8) Complex"),
        ("field_by_field", "struct alignas(8) Complex"),
        ("instances", "struct alignas(2 * sizeof(T)) Pair"),
    ],
)
def test_the_struct_is_the_one_cause(cuda, kernel, declaration):
    (cause,) = causes(cuda, kernel)
    assert cause.severity == "warning"
    assert cause.help.startswith(f"write `{declaration}`")
    assert isinstance(cause.remedy, AlignStruct)


def test_the_advice_ends_every_finding_that_it_is_given_for(cuda, tmp_path):
    text = HEADER + CUDA.partition("\n")[2]
    for cause in cuda.causes:
        if cause.remedy:
            declaration = cause.help.split("`")[1].partition(" ...")[0]
            keyword, _, rest = declaration.partition(" alignas")
            text = text.replace(f"{keyword} {rest.rpartition(') ')[2]} ", f"{declaration} ")
    left = {
        cause.message.split("`")[1] for cause in checked(tmp_path / "k.cu", text).causes if "less than" in cause.message
    }
    assert left == {"Entry", "Vector"}


def test_no_one_alignment_suits_a_template_of_two_types(cuda):
    (cause,) = causes(cuda, "two_types")
    assert (cause.severity, cause.remedy) == ("warning", None)
    assert "pads any instance" in cause.help


def test_a_length_that_a_template_gives_has_advice_but_no_fix(cuda):
    (cause,) = causes(cuda, "any_length")
    assert cause.help == "write `struct alignas(N * sizeof(T)) Vector`, if `N` is a power of two in every instance"
    assert cause.remedy is None


def test_the_help_names_a_struct_that_the_edit_would_move(cuda):
    assert causes(cuda, "neighbours")[0].help.endswith("may also change the layout of `Shifted`")
    assert "layout" not in causes(cuda, "nested")[0].help


def test_a_small_cost_is_called_small(cuda):
    assert causes(cuda, "no_tag")[0].message.endswith("the cost is small")
    assert "small" not in causes(cuda, "nested")[0].message


def test_fields_that_may_alias_need_a_copy_as_well(cuda):
    (cause,) = causes(cuda, "crossed")
    assert (cause.severity, cause.remedy) == ("warning", None)
    assert cause.help.startswith("copy each `Complex` whole")


def test_a_copy_of_an_aligned_struct_must_pay(cuda):
    (cause,) = causes(cuda, "aligned_in_place")
    assert cause.severity == "note"
    assert 0.02 < cause.cost < 0.05


def test_adjacent_fields_take_a_load_of_their_own_width(cuda):
    (cause,) = causes(cuda, "first_pair")
    assert cause.sites[0].message.endswith("takes 2 loads of 32 bits, where one of 64 bits would do")


def test_a_struct_that_is_read_as_numbers_is_not_to_blame(cuda):
    (cause,) = causes(cuda, "as_numbers")
    assert cause.severity == "note"
    assert "a pointer to `float2`" in cause.help


def test_a_struct_too_large_for_one_access_must_cost_something(cuda):
    assert [cause.severity for cause in causes(cuda, "large")] == ["note"]


def test_sectors_that_no_alignment_saves_are_still_reported(cuda):
    assert causes(cuda, "half_used", "uncoalesced-access")
    assert not causes(cuda, "nested", "uncoalesced-access")


@pytest.mark.parametrize(
    "kernel",
    [
        "twelve_bytes",
        "one_for_a_block",
        "a_leaders_store",
        "would_move",
        "short_circuit",
        "aligned_neighbours",
        "fields_apart",
        "one_pair_of_many",
    ],
)
def test_near_misses(cuda, kernel):
    assert causes(cuda, kernel) == []


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [
        ("channels", "pass the array as `.view(np.uint32)`, which"),
        ("channel_loop", "pass the array as `.view(np.uint32)`, which"),
        ("colours_in_place", "pass the array as `.view(np.uint32)`, which"),
        ("stereo", "pass the array as `.view(np.uint32)`, which"),
        ("packed", "create the dtype with `align=True`"),
        ("copied", "assign a record field by field"),
    ],
)
def test_numbas_edits(numba, kernel, advice):
    (cause,) = causes(numba, kernel)
    assert cause.severity == "warning"
    assert cause.help.startswith(advice)
    assert not causes(numba, kernel, "uncoalesced-access")


def test_a_row_of_another_length_is_no_pixel(numba):
    assert not causes(numba, "three_channels") + causes(numba, "four_of_many")
    assert causes(numba, "four_of_many", "uncoalesced-access")


def test_numbas_edits_widen_the_accesses(tmp_path):
    edited = """import numpy as np
from numba import cuda
POINT = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4")], align=True)
@cuda.jit
def viewed(image):
    x, y = cuda.grid(2)
    image[y, x, 0] = (image[y, x, 0] & 0xFF) << 8 | image[y, x, 0] >> 8 & 0xFF
@cuda.jit
def by_field(points, out):
    i = cuda.grid(1)
    out[i].x, out[i].y, out[i].z = points[i].x, points[i].y, points[i].z
def main():
    viewed[(2, 8), (32, 8)](np.zeros((64, 64, 4), np.uint8).view(np.uint32))
    by_field[16, 256](np.zeros(4096, POINT), np.zeros(4096, POINT))
"""
    report = checked(tmp_path / "k.py", edited)
    assert len(report.kernels) == 2
    assert not causes(report, "viewed") + causes(report, "by_field")
