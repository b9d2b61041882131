"""Which accesses contradict a kernel's own guard. These read only the source; tests/rules/test_guards.py compiles."""

from textwrap import indent

import pytest

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.proofs.guards.contradictions import contradictions
from ptxlint.analysis.proofs.guards.grounds import Ground
from ptxlint.analysis.proofs.guards.walk import Function, trace_of
from ptxlint.core.language import Language
from ptxlint.source.queries.routine import UnreadableError
from tests.source.support import line_of

C_KERNEL = """#define AT(x, y) ((y) * w + (x))
#define N 1000
#define LEAVE_UNLESS_BELOW(at, size) if ((at) >= (size)) return;
__device__ bool inside(int x, int y, int w, int h) { return x < w && y < h; }
__device__ bool sloppy(int x, int y, int w, int h) { return x < w || y < h; }
__device__ float fetch(const float* p, int at, int size) { float v = p[at]; if (at >= size) return 0; return v; }
__device__ void split(int id, int w, int& x, int& y) { y = id / w; x = id - y * w; }
__global__ void k(float* a, float* b, float* out, int* keys, int n, int m, int w, int h, bool check) {
  const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, x = i, y = blockIdx.y * blockDim.y + threadIdx.y; @
  __shared__ float s[256];
  BODY
}"""
NUMBA_KERNEL = "def k(a, b, out, keys, n, m):\n    i = cuda.grid(1) @\n    x, y = cuda.grid(2)\n"
WARP_KERNEL = "def k(a, b, out, keys, n, m):\n    i = wp.tid() @\n"
TRITON_KERNEL = """def k(a, b, out, n, stride, EVEN, BLOCK):
    row = tl.program_id(1) @
    cols = tl.arange(0, BLOCK)
    at = tl.program_id(0) * BLOCK + cols
    mask = at < n
"""

# Each has the mistake and the access. A `?` marks what is only possible.
IN_C = {
    "if (i < n) { float v = a[i]; if (v >= low || v < high) out[(int)(v / w)] = 1; }": "ALWAYS_TRUE out[(int)(v / w)]",
    "if (i < n) { int v = keys[i]; if (v < 0 && v > m) return; out[v / w] = 1; }": "ALWAYS_TRUE out[v / w]",
    "float v = a[i]; if (i >= n) return; out[i] = v;": "BEFORE a[i]",
    "float v = __ldg(a + i); if (n <= i) return; out[i] = v;": "BEFORE __ldg(a + i)",
    "const float* p = a + i; float v = *p; if (i > n - 1) return; out[i] = v;": "BEFORE *p",
    "float4 v = ((float4*)a)[i]; if (i < n) out[i] = v.x;": "BEFORE ((float4*)a)[i]",
    "out[i] = 0; if (i >= n) return; b[i] = 1;": "BEFORE out[i]",
    "out[i] = 0; if (i < n) out[i] += a[i];": "BEFORE out[i]",
    "float v = a[i]; if (i >= N) return; out[i] = v;": "BEFORE a[i]",
    "float v = a[i]; if (i >= n / 2) return; out[i] = v;": "BEFORE a[i]",
    "float v = a[i]; bool ok = i < n; s[t] = ok ? v : 0; out[0] = s[0];": "BEFORE a[i]",
    "float v = a[AT(x, y)]; if (!inside(x, y, w, h)) return; out[AT(x, y)] = v;": "BEFORE a[AT(x, y)]",
    "float v = a[3 * i + 2]; if (i < n) out[i] = v;": "BEFORE a[3 * i + 2]",
    "int key = keys[i]; if (key < 0) return; if (i < n) out[key] = 1;": "BEFORE keys[i]",
    "float v = a[i]; LEAVE_UNLESS_BELOW(i, n); out[i] = v;": "BEFORE a[i]",
    "auto j = cg::this_grid().thread_rank(); float v = a[j]; if (j < n) out[j] = v;": "BEFORE a[j]",
    "float& mine = a[i]; if (mine == 0) return; if (i < n) mine += 1;": "BEFORE mine",
    "float2* p = (float2*)a + i; if (p->x == 0) return; if (i < n) p->y = 1;": "BEFORE p->x",
    "float2* p = (float2*)a + i; p->x = 0; if (i < n) p->y = 1;": "BEFORE p->x",
    "if (i < n) { int j = i; while (a[j] < 1 && j != -1) j = keys[j]; out[i] = j; }": "OPERAND_ORDER a[j]",
    "out[0] = fetch(a, i, n);": "BEFORE p[at]",
    "if (i < n) { int j = keys[i]; float v = a[j]; if (j >= 0) out[i] = v; }": "BEFORE a[j]",
    "if (i < n) { int j = keys[i]; float v = a[j]; if (j != -1) out[i] = v; }": "BEFORE a[j]",
    "if (i < n) { int j = keys[i]; float v = a[j]; if (j < m) out[i] = v; }": "BEFORE a[j]",
    "if (a[i] > 0 && i < n) out[0] = 1;": "OPERAND_ORDER a[i]",
    "if (keys[i] == 0 || i >= n) return; out[i] = 1;": "OPERAND_ORDER keys[i]",
    "int j = 0; while (a[j] < 1 && j != m) ++j; out[0] = j;": "OPERAND_ORDER a[j]",
    "int j; for (j = 0; a[j] < 1 && j < m; j++); out[0] = j;": "OPERAND_ORDER a[j]",
    "for (int j = i; keys[j] && j < n; j += 64) out[j] = 1;": "OPERAND_ORDER keys[j]",
    "int j = 0; do { ++j; } while (a[j] < 1 && j < m); out[0] = j;": "OPERAND_ORDER a[j]",
    "int j = m - 1; while (a[j] > 1 && j >= 0) { a[j + 1] = a[j]; j--; }": "OPERAND_ORDER a[j]",
    "for (int k = 1; k < m; k++) for (int j = k; a[j - 1] > 1 && j > 0; j--) out[0] = j;": "OPERAND_ORDER a[j - 1]",
    "if (i < n && (a[i] != a[i - 1] || i == 0)) out[i] = 1;": "OPERAND_ORDER a[i - 1]",
    "if (i < n && (a[i] != a[i + 1] || i == n - 1)) out[i] = 1;": "OPERAND_ORDER a[i + 1]",
    "if (i < n) { int j = keys[i], e = keys[i + 1]; while (a[j] < 1 && j < e) j++; out[i] = j; }": "OPERAND_ORDER a[j]",
    "int j = 0; float v = a[0]; while (j < m && v > 0) { j++; v = a[j]; } out[0] = j;": "BEFORE a[j]",
    "for (int j = 0;; j++) { float v = a[j]; if (j == m) break; out[0] += v; }": "BEFORE a[j]",
    "if (i >= n) return; float v = a[i - 1]; if (i == 0) v = 0; out[i] = v;": "BEFORE a[i - 1]",
    "if (i >= n) return; float v = a[i + 1]; out[i] = i + 1 < n ? v : 0;": "BEFORE a[i + 1]",
    "if (i >= n) return; int j = i + 1; float v = a[j]; if (j >= n) j = 0; out[i] = v + b[j];": "BEFORE a[j]",
    "if (i >= n) return; int j = i + 1; float v = a[j]; if (j == n) j = 0; out[i] = v + b[j];": "BEFORE a[j]",
    "if (i >= n) return; int j = i + 1; float v = a[j]; j = min(j, n - 1); out[i] = v + a[j];": "BEFORE a[j]",
    "if (i >= n) return; int j = i - 1; float v = a[j]; j = max(j, 0); out[i] = v + b[j];": "BEFORE a[j]",
    "if (i < n) for (int k = -2; k <= 2; k++) { float v = a[i + k]; if (i + k >= 0 && i + k < n) out[i] += v; }": (
        "BEFORE a[i + k]"
    ),
    "if (x < w && y < h) { float v = a[(y - 1) * w + x]; if (y == 0) v = 0; out[y * w + x] = v; }": (
        "BEFORE a[(y - 1) * w + x]"
    ),
    "float v = a[blockIdx.x]; if (blockIdx.x >= n) return; out[i] = v;": "BEFORE a[blockIdx.x]?",
    "float v = a[i]; if (i >= 4096) return; out[i] = v;": "BEFORE a[i]?",
    "float v = a[m + i]; if (i >= n) return; out[i] = v;": "BEFORE a[m + i]?",
    "if (i < n) out[i] = 1; __syncthreads(); s[t] = out[i];": "OUTSIDE out[i]",
    "float v = 0; if (i < n) v = a[i]; out[i] = v;": "OUTSIDE out[i]?",
    "if (i < n) out[i] = a[i]; else out[i] = 0;": "ELSE out[i]",
    "if (i >= n) { out[i] = -1; return; } out[i] = a[i];": "ELSE out[i]",
    "if (x < w && y < h) out[y * w + x] = 1; else out[y * w + x] = 0;": "ELSE out[y * w + x]",
    "if (x < w || y < h) out[y * w + x] = 1;": "EITHER out[y * w + x]",
    "if (x >= w && y >= h) return; out[y * m + x] = 1;": "EITHER out[y * m + x]",
    "if (x < w || y < w) out[y * w + x] = 1;": "EITHER out[y * w + x]",
    "if (x < m || y < m) out[y * w + x] = 1;": "EITHER out[y * w + x]?",
    "if (sloppy(x, y, w, h)) out[y * w + x] = 1;": "EITHER out[y * w + x]",
    "int u, v; split(i, w, u, v); if (u >= w and v >= h) return; out[i] = 1;": "EITHER out[i]",
    "if (i < n) { int j = keys[i]; if (j >= 0 || j < m) atomicAdd(&out[j], 1); }": "ALWAYS_TRUE atomicAdd(&out[j], 1)",
    "if (i < n && (i != 0 || i != n - 1)) out[i] = a[i + 1];": "ALWAYS_TRUE a[i + 1]",
    "if (i < n && (i > 0 || i < n - 1)) out[i] = a[i - 1];": "ALWAYS_TRUE a[i - 1]",
    "if (x < w && y < h) out[y * m + x] = 1; else out[y * m + x] = 0;": "ELSE out[y * m + x]?",
    "if (i < 0 && i >= n) return; out[i] = 1;": "ALWAYS_TRUE out[i]",
    "if (i < n) { int j = keys[i]; if (j >= 0 || j < 256) s[j] = 1; }": "ALWAYS_TRUE s[j]",
    "if (i < n) { int j = keys[i]; if (j >= 0 || j < 64) out[j] = 1; }": "ALWAYS_TRUE out[j]",
    "if (i < n) { int j = keys[i]; if (0 <= j < m) out[j] = 1; }": "CHAINED out[j]",
    "if (i < n) { unsigned j = i - 1; if (j >= 0) out[i] = a[j]; }": "UNSIGNED a[j]",
    "size_t u = i; if (u < n && u - 1 >= 0) out[u] = a[u - 1];": "UNSIGNED a[u - 1]",
    "if (i < n) { unsigned j = i - m; if (j < 0) j = 0; out[i] = a[j]; }": "UNSIGNED a[j]",
    "for (size_t j = m - 1; j >= 0; --j) out[0] += a[j];": "UNSIGNED a[j]",
}
SOUND_C = [
    "if (a[0] > 0 && i < n) { float v = a[i]; if (v < low || v >= high) out[(int)v % m] = 1; }",
    "if (i < n) { float v = a[i]; if (v >= low || v < high) out[min((int)(v / w), m - 1)] = 1; }",
    "if (i >= n) return; float v = a[i]; if (i < m) out[i] = v;",
    "if (i < m) out[i] = a[i]; else out[i] = b[i - m];",
    "float v = a[i]; if (t < 32) out[i] = v;",
    "s[t] = a[i]; for (int k = 128; k; k /= 2) if (t < k) s[t] += s[t + k]; if (t == 0) out[blockIdx.x] = s[0];",
    "if (x >= w || y >= h) return; if (x > 0 && x < w - 1) out[AT(x, y)] = a[AT(x + 1, y)]; else out[AT(x, y)] = 0;",
    "if (i < n) { float v = a[i]; if (i == 0 || i == n - 1) v = 0; out[i] = v; }",
    "if (i < n) { float v = a[i + 1]; if (i == n - 1) b[0] = v; out[i] = v; }",
    "int j = 0; while (a[j] < 1 && j < m - 1) ++j; out[0] = j;",
    "int j = m - 1; while (a[j] > 1 && j > 0) --j; out[0] = j;",
    "int j = 0; while (keys[j] < i && j < m) ++j; out[0] = j + keys[m];",
    "int j = 0; do { out[0] += a[j]; j++; } while (j < m);",
    "for (int j = 0; j < m; j++) out[0] += keys[j + 1] - keys[j];",
    "int j = keys[0]; for (int k = 0; k < n; k++) { out[0] += a[j]; j++; if (j >= m) j = 0; }",
    "float v = a[i]; if (i == m) v = 0; out[i] = v;",
    "if (check && i >= n) return; out[i] = 1;",
    "if (check) { if (i < n) out[i] = 1; } else out[i] = 1;",
    "if (blockIdx.x < gridDim.x - 1) out[i] = 1; if (i < n) out[i] += 1;",
    "if (n % 256 == 0) s[t] = a[i]; if (i < n) out[i] = a[i];",
    "if (t < 3) s[t] = a[i]; if (i >= n) return; out[i] = s[t];",
    "if (i <= n) keys[i] = 0; if (i < n) out[i] = keys[i];",
    "if (i < n || i < m) out[i] = 1;",
    "if (x >= w && y >= h) return; if (x < w) a[x] = 1; if (y < h) b[y] = 1;",
    "for (int k = 0; k < m; k += 32) if (k + 32 <= m || k + t < m) out[k + t] = 0;",
    "if (i < n) { int j = keys[i]; if (j < 0 || j >= m) return; out[j] = 1; }",
    "if (i < n) { unsigned j = i - 1; if (j >= 0 && j < n) out[i] = a[j]; }",
    "unsigned u = i; if (u >= 0 && u < n) out[u] = 1;",
    "if (i < n) { int j = blockIdx.x * blockDim.x + threadIdx.x - 1; if (j >= 0) out[i] = a[j]; }",
    "if (i < n) { int j = i + 1; if (j >= n) j = n - 1; out[i] = a[j]; }",
    "float v = a[min(i, n - 1)]; if (i < n) out[i] = v;",
    "float* p = &a[i]; float& r = b[i]; if (i >= n) return; *p = r;",
    "assert(i < m); float v = a[i]; if (i < n) out[i] = v;",
    "RETURN_IF_OUTSIDE(i); float v = a[i]; if (i < n) out[i] = v;",
    "if (i / w >= h) return; float v = a[i]; if (i < n) out[i] = v;",
    "if (i < n) { const float* p = a + m; float v = p[i - 1]; if (i == 0) v = 0; out[i] = v; }",
    "{ int i = 0; out[0] = a[i]; } if (i < n) out[i] = 1;",
    "if (i < n) { int j = keys[i]; float v = a[j]; if (j >= m) v = b[j]; out[i] = v; }",
    "if (i < m || i >= 200) out[i] = 0;",
    "if (y > 0 && x < w) { float v = a[y * w + x - 1]; if (x == 0) v = 0; out[y * w + x] = v; }",
    "if (i >= n) out[i] = 0;",
    "LEAVE_UNLESS_BELOW(i, n); float v = a[i]; if (i < m) out[i] = v;",
    "float2* p = (float2*)a + i; float* x = &p->x; if (i < n) *x = p->y;",
    "float& mine = a[i]; float* p = &mine; if (i < n) *p = mine + 1;",
    "KERNEL_LOOP(j, n) { float v = a[j]; if (j < m) out[j] = v; }",
]
IN_NUMBA = {
    "row = a[i]\nv = row[0]\nif i < a.shape[0]:\n    out[i] = v": "BEFORE row[0]",
    "v = a[i]\nif i < a.size:\n    out[i] = v.real": "BEFORE a[i]",
    "v = a[i]\nif i < a.size:\n    out[i] = v": "BEFORE a[i]",
    "out[i] = 0\nif i >= len(out):\n    return": "BEFORE out[i]",
    "rows, cols = a.shape\nv = a[y][x]\nif y < rows and x < cols:\n    out[0] = v": "BEFORE a[y][x]",
    "v = a[i]\nif i < n:\n    out[i] = v": "BEFORE a[i]",
    "if i < b.size:\n    v = a[i]\n    if i < a.size:\n        b[i] = v": "BEFORE a[i]",
    "if i < a.size:\n    v = a[i + 1]\n    if i == a.size - 1:\n        v = 0\n    out[i] = v": "BEFORE a[i + 1]",
    "j = 0\nwhile a[j] < 1 and j < a.shape[0]:\n    j += 1\nout[0] = j": "OPERAND_ORDER a[j]",
    "if i < out.size:\n    out[i] = a[i]\nelse:\n    out[i] = 0": "ELSE out[i]",
    "if i < a.size:\n    a[i] += 1\ncuda.syncthreads()\nout[0] = a[i]": "OUTSIDE a[i]",
    "if x < out.shape[0] or y < out.shape[1]:\n    out[x, y] = 1": "EITHER out[x, y]",
    "if (x, y) < out.shape:\n    out[x, y] = 1": "EITHER out[x, y]",
    "if (x, y) >= (n, m):\n    return\nout[x, y] = 1": "EITHER out[x, y]",
    "if x >= n and y >= m:\n    return\nout[x, y] = 1": "EITHER out[x, y]",
    "j = keys[i]\nif j >= 0 or j < n:\n    out[j] = 1": "ALWAYS_TRUE out[j]",
    "j = keys[i]\nif not (j < 0 and j >= out.size):\n    out[j] = 1": "ALWAYS_TRUE out[j]",
}
_PAST_THE_END = "if i < n:\n    out[i] = a[i]\n    return\n"
SOUND_NUMBA = [
    _PAST_THE_END + "match m:\n    case 0:\n        i = n - 1\n    case _:\n        i = 0\nout[i] = 0",
    _PAST_THE_END + "for k in range(m):\n    b[k] = 0\nelse:\n    i = 0\nout[i] = 0",
    _PAST_THE_END + "while m > 0:\n    m -= 1\nelse:\n    return\nout[i] = 0",
    _PAST_THE_END + "b[0] = (i := 0)\nout[i] = 0",
    "row = a[i]\nif i < a.shape[0]:\n    out[i] = row[0]",
    "record = a[i]\nif i < a.size:\n    record.mass = 1",
    "record = a[i]\nif i < a.size:\n    out[i] = record.mass",
    "if i < a.size:\n    v = a[i - 1]\n    if i == 0:\n        v = 0\n    out[i] = v",
    "if i < a.size:\n    v = a[i]\n    if i < a.size - 1:\n        out[i] = v + a[i + 1]",
    "j = keys[i]\nif 0 <= j < out.size:\n    out[j] = 1",
    "if i < out.size:\n    if i < a.size:\n        out[i] = a[i]\n    else:\n        out[i] = 0",
    "for j in range(i, a.size, cuda.gridsize(1)):\n    v = a[j]\n    if j < n:\n        out[j] = v",
    "for j in range(a.size - 1, -1, -1):\n    out[0] += a[j]",
    "if i < n:\n    out[i] = 1\n    if i < a.size:\n        out[i] = a[i]",
]
IN_WARP = {
    "v = a[i]\nif i < a.shape[0]:\n    out[i] = v": "BEFORE a[i]",
    "j = keys[i]\nif j >= 0 or j < n:\n    wp.atomic_add(out, j, 1)": "ALWAYS_TRUE wp.atomic_add(out, j, 1)",
    "x, y = wp.tid()\nif x < n or y < m:\n    out[x, y] = 1": "EITHER out[x, y]",
}
IN_TRITON = {
    "v = tl.load(a + at)\ntl.store(out + at, v, mask=mask)": "OUTSIDE tl.load(a + at)",
    "v = tl.load(a + at, mask)\ntl.store(out + at, v)": "OUTSIDE tl.store(out + at, v)",
    "v = tl.load(a + row * n + cols)\ntl.store(out + cols, v, cols < n)": "BEFORE tl.load(a + row * n + cols)",
    "v = tl.load(a + at + 1, mask)\ntl.store(out + at, v, at + 1 < n)": "BEFORE tl.load(a + at + 1, mask)",
    "tile = at[:, None] * stride + tl.arange(0, 8)[None, :]\ntl.store(out + tile, tl.load(a + tile), mask[:, None])": (
        "OUTSIDE tl.load(a + tile)?"
    ),
    "tl.store(out + at, 1, (at >= 0) | mask)": "ALWAYS_TRUE tl.store(out + at, 1, (at >= 0) | mask)",
}
SOUND_TRITON = [
    "v = tl.load(a + at, mask=mask, other=0)\ntl.store(out + at, v, mask=mask)",
    "if EVEN:\n    v = tl.load(a + at)\nelse:\n    v = tl.load(a + at, mask)\ntl.store(out + at, v, mask)",
    "v = tl.load(a + at % n)\ntl.store(out + at, v, mask)",
    "v = tl.load(a + at, mask)\ntl.store(out + tl.program_id(0), tl.sum(v))",
    "v = tl.load(a + cols, cols < n)\ntl.store(out + row * BLOCK + cols, v)",
]
_PYTHON_KERNELS = {Language.NUMBA: NUMBA_KERNEL, Language.WARP: WARP_KERNEL, Language.TRITON: TRITON_KERNEL}


def found_in(body, language):
    if language in _PYTHON_KERNELS:
        line = line_of(_PYTHON_KERNELS[language] + indent(body, "    "), "k.py")
    else:
        line = line_of(C_KERNEL.replace("BODY", body))
    budget = Budget("guards")
    trace = trace_of(Function(line.routine(), 1), lambda call, name: None, budget, language)
    return [
        f"{found.mistake.name} {found.access.place.written.text}{'' if found.is_likely else '?'}"
        for found in contradictions(trace, language, budget)
        if found.ground is not Ground.GRID
    ]


@pytest.mark.parametrize(
    ("language", "body", "expected"),
    [
        (language, body, expected)
        for language, table in (
            (Language.CUDA, IN_C),
            (Language.NUMBA, IN_NUMBA),
            (Language.WARP, IN_WARP),
            (Language.TRITON, IN_TRITON),
        )
        for body, expected in table.items()
    ],
)
def test_a_contradiction_is_found(language, body, expected):
    assert found_in(body, language)[:1] == [expected]


@pytest.mark.parametrize(
    ("language", "body"),
    [
        (language, body)
        for language, bodies in (
            (Language.CUDA, SOUND_C),
            (Language.NUMBA, SOUND_NUMBA),
            (Language.TRITON, SOUND_TRITON),
        )
        for body in bodies
    ],
)
def test_a_test_that_is_no_bound_or_does_guard_contradicts_nothing(language, body):
    assert found_in(body, language) == []


def test_a_flag_that_is_tested_and_set_many_times_is_read_in_time():
    flag = "bool ok = i < n;" + "if (ok && b[0] > 1) ok = false;" * 40 + "if (ok) out[i] = 0;"
    assert found_in(flag, Language.CUDA) == []
    assert found_in(f"float v = a[i]; if (i >= n) return; b[i] = v; {flag}", Language.CUDA) == ["BEFORE a[i]"]


def test_a_function_with_a_label_is_not_read():
    with pytest.raises(UnreadableError):
        line_of(C_KERNEL.replace("BODY", "again: out[0] = a[i]; if (i < n) goto again;")).routine()
