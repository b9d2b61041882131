"""Which divergence is worth a warning, and which edit is advised. One compile serves all the kernels."""

import pytest

import ptxlint

SOURCE = """#define I int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= n) return;
#define TILE __shared__ float t[257]; int x = threadIdx.x; t[x] = a[x]; __syncthreads();
#define SWAP(left, right) { float old = left; left = right; right = old; }
#define STEPS(step) for (int s = 0; s < 16; s++) e = step; return e;
__device__ float first(float e) { STEPS(e - 0.01f * __logf(1.0f + e)) }
__device__ float second(float e) { STEPS(e * __expf(-0.02f * e)) }
__device__ float third(float e) { STEPS(e - 0.01f * __sinf(e)) }
__device__ float congruential(unsigned& s) { s = s * 1664525u + 1013904223u; return (s >> 8) / 16777216.0f; }
__device__ float xorshift(unsigned& s) { s ^= s << 13; s ^= s >> 17; s ^= s << 5; return (s >> 8) / 16777216.0f; }
__device__ float xoroshiro(ulonglong2* s) {
    unsigned long long a = s->x, b = s->y, sum = a + b;
    b ^= a;
    s->x = (a << 55 | a >> 9) ^ b ^ b << 14;
    s->y = b << 36 | b >> 28;
    return (sum >> 40) / 16777216.0f;
}
extern "C" {
__global__ void rejection(const unsigned* seeds, float* out, int n) { I
    unsigned s = seeds[i];
    float u;
    do u = xorshift(s);
    while (u > 0.2f);  // here
    out[i] = u;
}
__global__ void rejection_with_a_branch(float* out, int n) { I
    unsigned s = i * 9781 + 1;
    float sum = 0, u;
    for (int k = 0; k < 16; k++) {
        do u = sinf(100 * congruential(s));
        while (u < 0.5f);  // here
        sum += u;
    }
    out[i] = sum;
}
__global__ void walk_through_data(const float* start, float* out, float step, int n) { I
    unsigned s = i * 9781 + 1;
    float sum = 0;
    for (int k = 0; k < n; k++) {
        float x = start[i];
        do x += (100 + step) * (congruential(s) + 1), sum += first(x);
        while (x < 1);  // here
        sum = second(sum);
    }
    out[i] = sum;
}
__global__ void merged_loop(const unsigned* seeds, float* out, int n) { I
    unsigned s = seeds[i];
    float sum = 0;
    for (int k = 0; k < 16;) {
        float u = congruential(s);
        sum += u < 0.5f ? u : 0;
        k += u < 0.5f;
    }
    out[i] = sum;
}
__global__ void rare_rejection(const unsigned* seeds, float* out, int n) { I
    unsigned s = seeds[i];
    float u;
    do u = congruential(s);
    while (u == 0);
    out[i] = u;
}
__global__ void brief_rejection(float* energies, int n) { I
    unsigned state = i * 9781 + 1;
    float draw = 1;
    while (draw > 0.3f) draw = congruential(state);
    energies[i] = first(second(third(draw)));
}
__global__ void hash_probe(const unsigned* keys, const unsigned* table, int* out, int n) { I
    unsigned slot = keys[i] * 2654435761u;
    while (table[slot & 1023] != keys[i]) slot++;
    out[i] = slot;
}
__global__ void loaded_count(const int* counts, float* e, int n) { I
    float v = e[i];
    for (int k = 0; k < counts[i]; k++) v = first(v);  // here
    e[i] = v;
}
__global__ void collatz(int* steps, int n) { I
    int k = 0;
    for (unsigned v = i + 1; v > 1; k++) v = v & 1 ? 3 * v + 1 : v / 2;  // here
    steps[i] = k;
}
__global__ void coin_from_a_stored_state(ulonglong2* states, float* e, int n) { I
    if (xoroshiro(states + i) < 0.4f)  // here
        e[i] = first(third(e[i]));
    else e[i] = second(third(e[i] + 1));
}
__global__ void multiple_of_three(const int* keys, float* e, int n) { I
    if (keys[i] % 3 == 0) e[i] = first(e[i]);
    else e[i] = second(e[i]);
}
__global__ void morton_code(const unsigned* keys, float* e, int n) { I
    unsigned code = (keys[i] ^ keys[i] << 8) & 0x00ff00ff;
    if (((code ^ code << 4) & 0x0f0f0f0f) > 0x1000) e[i] = first(e[i]);
    else e[i] = second(e[i]);
}
__global__ void ladder_of_kinds(const unsigned char* kinds, float* e, int n) { I
    if (kinds[i] == 0)  // here
        e[i] = first(e[i]);
    else if (kinds[i] == 1) e[i] = second(e[i]);
    else e[i] = third(e[i]);
}
__global__ void kinds_behind_a_guard(const int* kinds, float* e, int n) { I
    if (e[i] > 0) {
        switch (kinds[i]) {  // here
        case 1: e[i] = first(e[i]); break;
        case 2: e[i] = second(e[i]); break;
        default: e[i] = third(e[i]);
        }
    }
}
__global__ void computed_ranges(const float* x, float* e, int n) { I
    float product = x[i] * e[i];
    if (product < 0) e[i] = first(e[i]);
    else if (product < 0.5f) e[i] = second(e[i]);
    else e[i] = third(e[i]);
}
__global__ void one_heavy_case(const int* kinds, float* e, int n) { I
    switch (kinds[i]) {
    case 0: e[i] = 0; break;
    case 1: e[i] = first(e[i]); break;
    case 2: e[i] += 1;
    }
}
__global__ void kinds_by_block(const int* kinds, float* e, int n) { I
    switch (kinds[blockIdx.x]) {
    case 0: e[i] = first(e[i]); break;
    case 1: e[i] = second(e[i]); break;
    default: e[i] = third(e[i]);
    }
}
__global__ void rare_cases_first(float* e, int n) { I
    switch (i % 16) {  // here
    case 0: e[i] = first(e[i]); break;
    case 1: e[i] = second(e[i]); break;
    default: e[i] = third(e[i]);
    }
}
__global__ void red_black(float* u, int w, int n, int colour) { I
    if ((i % w + i / w) % 2 != colour) return;  // here
    u[i] = 0.25f * (u[i - 1] + u[i + 1] + u[i - w] + u[i + w]);
}
__global__ void every_eighth(float* e, int n) { I
    if (i % 8 == 0)  // here
        e[i / 8] = first(i);
}
__global__ void every_eighth_after_a_shuffle(float* e, int n) { I
    float sum = e[i] + __shfl_down_sync(~0u, e[i], 4);
    if (i % 8 == 0)
        e[i] = first(sum);
}
__global__ void butterfly(float* a, int n, int half) { I
    if ((i & half) == 0) {  // here
        float x = a[i], y = first(a[i + half]);
        a[i] = x + y;
        a[i + half] = x - y;
    }
}
__global__ void inner_columns(float* a, int n, int w) { I
    if (i % w > 0 && i % w < w - 1) {
        a[i] = first(a[i]);
        a[i + n] = 0;
    }
}
__global__ void computed_halo(float* out) {
    __shared__ float tile[33][9];
    int x = threadIdx.x % 8, y = threadIdx.x / 8;
    tile[y][x] = first(x + y);
    if (x == 7)  // here
        tile[y][8] = first(8 + y);
    if (x == 0)
        tile[32][y % 8] = first(32 - y);
    __syncthreads();
    out[blockIdx.x * 256 + threadIdx.x] = tile[y][x + 1] + tile[y + 1][x];
}
__global__ void serial_sum(const float* a, float* out) {
    __shared__ float part[256];
    part[threadIdx.x] = a[blockIdx.x * 256 + threadIdx.x];
    __syncthreads();
    if (threadIdx.x % 32 == 0) {  // here
        float sum = 0;
        for (int k = 0; k < 32; k++) sum += part[threadIdx.x + k];
        out[blockIdx.x * 8 + threadIdx.x / 32] = sum;
    }
}
__global__ void interleaved_sum(float* a) {
    __shared__ float part[256];
    part[threadIdx.x] = a[threadIdx.x];
    for (unsigned s = 1; s < blockDim.x; s *= 2) {
        __syncthreads();
        if (threadIdx.x % (2 * s) == 0)
            part[threadIdx.x] = sqrtf(part[threadIdx.x] / part[threadIdx.x + s]);
    }
    a[threadIdx.x] = part[threadIdx.x];
}
__global__ void first_draw_before_the_loop(unsigned long long* states, float* out, int n) { I
    unsigned long long a = states[2 * i], b = states[2 * i + 1];
    float draw = ((a + b) >> 40) / 16777216.0f;
    while (draw > 0.1f) {  // here
        b ^= a;
        a = (a << 55 | a >> 9) ^ b ^ b << 14;
        b = b << 36 | b >> 28;
        draw = ((a + b) >> 40) / 16777216.0f;
    }
    states[2 * i] = a;
    states[2 * i + 1] = b;
    out[i] = draw;
}
__global__ void kind_from_an_id(const int* ids, float* e, int n) { I
    switch (ids[i] % 3) {  // here
    case 0: e[i] = first(e[i]); break;
    case 1: e[i] = second(e[i]); break;
    default: e[i] = third(e[i]);
    }
}
__global__ void odd_even_step(int* a, int phase, int n) { I
    if (i % 2 == phase) {  // here
        int left = a[i], right = a[i + 1];
        a[i] = min(left, right);
        a[i + 1] = max(left, right);
    }
}
__global__ void odd_even_sort(float* a, int phases) {
    TILE
    for (int phase = 0; phase < phases; phase++) {
        if (x % 2 == phase % 2)  // here
            if (t[x] > t[x + 1]) SWAP(t[x], t[x + 1])
        __syncthreads();
    }
    a[x] = t[x];
}
__global__ void bitonic_merge(float* a) {
    TILE
    for (int distance = blockDim.x / 2; distance > 0; distance /= 2) {
        int partner = x ^ distance;
        if (partner > x)  // here
            if (t[x] > t[partner]) SWAP(t[x], t[partner])
        __syncthreads();
    }
    a[x] = t[x];
}
__global__ void last_step_of_a_scan(float* a, int phases) {
    TILE
    for (int phase = 0; phase < phases; phase++) {
        if (x % 2 == 0)
            if (t[x] > 0) { float sum = t[x] + t[x + 1]; t[x] = t[x + 1]; t[x + 1] = sum; }
        __syncthreads();
    }
    a[x] = t[x];
}
__global__ void triangle(const float* a, float* e, int n) { I
    float sum = e[i];
    for (int k = 0; k < threadIdx.x; k++) sum += first(a[k] + sum);
    e[i] = sum;
}
__global__ void trial_division(int* divisors, int n) { I
    int d = 2;
    while (d * d <= i && i % d != 0) d++;  // here
    divisors[i] = d;
}
__global__ void stride_from_a_table(float* a, const int* strides) {
    TILE
    for (int level = 0; level < strides[0]; level++) {
        if (threadIdx.x % strides[level] == 0) t[x] += t[x + strides[level] / 2];
        __syncthreads();
    }
    a[x] = t[x];
}
__global__ void slight_branch(const float* x, float* e, int n) { I
    float v = e[i];
    for (int k = 0; k < 100; k++) v = first(v);
    if (x[i] > 0)
        v = second(v);
    e[i] = v;
}
}
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("divergence") / "divergence.cu"
    path.write_text(SOURCE)
    rules = ["divergent-branch", "divergent-loop", "slow-int-division"]
    report = ptxlint.check(path, select=rules, block=256, arch="sm_90", min_severity="note", cache=False)
    assert not report.errors
    return report


def causes_in(report, kernel):
    assert any(known.name == kernel for known in report.kernels)
    own = (cause for cause in report.causes if kernel in cause.sites[0].kernels)
    return [cause for cause in own if any(site.rule.startswith("divergent") for site in cause.sites)]


def marked_line(kernel):
    start = SOURCE.index(f"void {kernel}(")
    return SOURCE.count("\n", 0, SOURCE.index("// here", start)) + 1


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [
        ("rejection", "merge this loop"),
        ("rejection_with_a_branch", "merge this loop"),
        ("walk_through_data", "merge this loop"),
        ("coin_from_a_stored_state", "`__shfl_sync(mask, r, 0)`"),
        ("ladder_of_kinds", "sort the elements"),
        ("kinds_behind_a_guard", "sort the elements"),
        ("rare_cases_first", "one element of each kind"),
        ("red_black", "`2 * t + parity`"),
        ("every_eighth", "launch only the threads that pass"),
        ("butterfly", "one for each pair"),
        ("first_draw_before_the_loop", "merge this loop"),
        ("kind_from_an_id", "sort the elements"),
        ("odd_even_step", "`2 * t + parity`"),
        ("odd_even_sort", "use the first half of the block"),
        ("bitonic_merge", "one for each pair"),
        ("computed_halo", "the tile and its halo in one loop"),
    ],
)
def test_what_pays_is_one_warning_at_the_deciding_test(report, kernel, advice):
    (cause,) = (cause for cause in causes_in(report, kernel) if cause.severity == "warning")
    assert cause.line == marked_line(kernel)
    assert advice in cause.help


@pytest.mark.parametrize(
    "kernel",
    [
        "brief_rejection",
        "hash_probe",
        "multiple_of_three",
        "morton_code",
        "computed_ranges",
        "one_heavy_case",
        "every_eighth_after_a_shuffle",
        "last_step_of_a_scan",
    ],
)
def test_a_doubtful_gain_is_a_note(report, kernel):
    assert {cause.severity for cause in causes_in(report, kernel)} == {"note"}


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [
        ("loaded_count", "only if most have 32 trips or more"),
        ("collatz", "start the next inside this loop"),
        ("trial_division", "start the next inside this loop"),
        ("serial_sum", "`__shfl_down_sync`"),
    ],
)
def test_a_note_names_an_edit_that_fits(report, kernel, advice):
    (cause,) = causes_in(report, kernel)
    assert (cause.severity, cause.line) == ("note", marked_line(kernel))
    assert advice in cause.help


@pytest.mark.parametrize(
    "kernel", ["merged_loop", "rare_rejection", "kinds_by_block", "inner_columns", "triangle", "slight_branch"]
)
def test_nothing_is_said_of_sound_or_negligible_code(report, kernel):
    assert not causes_in(report, kernel)


def test_a_switch_costs_what_its_arms_waste(report):
    (cause,) = causes_in(report, "ladder_of_kinds")
    assert 0.45 < cause.cost < 2 / 3


def test_a_mask_is_advised_for_a_stride_that_is_not_provably_a_power_of_two(report):
    (cause,) = (cause for cause in report.causes if "stride_from_a_table" in cause.kernels and "mask" in cause.help)
    assert cause.severity == "warning"
    assert cause.help.startswith("if the divisor is a power of two")


def test_a_remainder_that_picks_threads_is_one_cause_for_both_rules(report):
    (cause,) = causes_in(report, "interleaved_sum")
    assert {site.rule for site in cause.sites} == {"divergent-branch", "slow-int-division"}
