"""Branches that straight-line code should replace, and stores that an `if` should, each beside its near misses."""

import pytest

import ptxlint

SOURCE = """#define I int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= n) return
#define STRIDE for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
#define ARRAYS const float* a, const float* b, const float* c, const int* rows, float* out, float t, int m, int n
extern "C" {
__global__ void loads_in_a_value(ARRAYS) { I;
    out[i] = a[i] > 0.2f && b[i] < 0.8f && c[i] > 0.2f && rows[i] > 3;
}
__global__ void loads_before_an_exit(ARRAYS) { I;
    if (a[i] > 0.2f && b[i] < 0.8f && c[i] > 0.1f) out[i] = 1;
}
__global__ void loads_behind_a_large_threshold(ARRAYS) { I;
    if (rows[i] > 1000000 && b[i] < t && c[i] > t) out[i] = 1;
}
__global__ void loads_in_nested_ifs(ARRAYS) { I;
    float kept = 0;
    if (a[i] > 0.2f)
        if (b[i] > 0.2f)
            if (c[i] > 0.2f) kept = 1;
    out[i] = kept;
}
__global__ void one_load_behind_a_flag(ARRAYS) { I;
    if (rows[i] != 0 && b[i] < t) out[i] = 1;
}
__global__ void loads_joined(ARRAYS) { I;
    out[i] = (a[i] > 0.2f) & (b[i] < 0.8f) & (c[i] > 0.2f);
}
__global__ void gathers(ARRAYS) { I;
    int j = rows[i];
    out[i] = a[i] > 0.2f && b[j] > 0.2f && c[j] > 0.2f;
}
__global__ void load_behind_its_length(ARRAYS) { I;
    if (m < rows[i] && b[m * n + i] > 0) out[i] = 1;
}
__global__ void three_arms_in_a_loop(ARRAYS) { I;
    float sum = 0, own = a[i];
    for (int k = 0; k < m; k++) {
        float error = own - b[k];
        if (error > t) sum += t * (error - 0.5f * t);
        else if (error < -t) sum += t * (-error - 0.5f * t);
        else sum += 0.5f * error * error;
    }
    out[i] = sum;
}
__global__ void a_store_in_each_arm(ARRAYS) { I;
    if (a[i] > t) out[i] = a[i] - t;
    else if (a[i] < -t) out[i] = a[i] + t;
    else out[i] = 0;
}
__global__ void three_arms_in_a_grid_stride_loop(const short* in, unsigned char* out, int n) {
    STRIDE {
        if (in[i] < 0) out[i] = 0;
        else if (in[i] > 255) out[i] = 255;
        else out[i] = in[i];
    }
}
__global__ void a_division_in_one_arm(ARRAYS) { I;
    float sum = 0, own = a[i];
    for (int k = 0; k < m; k++) {
        if (own < b[k]) sum += own / b[k];
        else sum += own;
    }
    out[i] = sum;
}
__global__ void one_predicated_load(ARRAYS) { I;
    out[i] = a[i] > 0.3f && b[i] < 0.7f;
}
__global__ void cutoff(ARRAYS) { I;
    float x = a[i], y = b[i], force = 0;
    for (int k = 0; k < m; k++) {
        float dx = x - a[k], dy = y - b[k], square = dx * dx + dy * dy;
        if (square > 0.3f || square == 0) continue;
        float inverse = rsqrtf(square), cube = inverse * inverse * inverse;
        force += dx * cube * (cube - 0.5f);
    }
    out[i] = force;
}
__global__ void nan_to_zero(ARRAYS) { I;
    float old = out[i];
    out[i] = isnan(old) ? 0 : old;
}
__global__ void blend_by_a_flag(ARRAYS) { I;
    float flag = rows[i] < m;
    out[i] = flag * a[i] + (1 - flag) * out[i];
}
__global__ void blend_by_two_comparisons(ARRAYS) { I;
    out[i] = (b[i] > t) * a[i] + (b[i] <= t) * out[i];
}
__global__ void blend_by_unrelated_flags(ARRAYS) { I;
    out[i] = (b[i] > t) * a[i] + (c[i] <= t) * out[i];
}
__global__ void blend_by_a_weight(ARRAYS) { I;
    out[i] = b[i] * a[i] + (1 - b[i]) * out[i];
}
__global__ void running_minimum(ARRAYS) { I;
    out[i] = fminf(out[i], a[i] + b[i]);
}
__global__ void running_maximum_by_select(ARRAYS) { I;
    out[i] = a[i] > out[i] ? a[i] : out[i];
}
__global__ void labels_that_spread(int* label, const int* rows, int n) { I;
    label[i] = min(label[i], label[rows[i]]);
}
__global__ void clamp_in_place(ARRAYS) { I;
    out[i] = fminf(fmaxf(out[i], -t), t);
}
__global__ void reduction_in_shared_memory(ARRAYS) { I;
    __shared__ float best[1024];
    best[threadIdx.x] = a[i];
    __syncthreads();
    best[threadIdx.x] = fmaxf(best[threadIdx.x], b[i]);
    __syncthreads();
    out[i] = best[0];
}
}
"""


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    path = tmp_path_factory.mktemp("predication") / "k.cu"
    path.write_text(SOURCE)
    report = ptxlint.check(path, select=["missed-predication", "select-store"], min_severity="note", cache=False)
    assert not report.errors
    return lambda kernel: [cause for cause in report.causes if kernel in cause.kernels]


@pytest.mark.parametrize(
    ("kernel", "severity", "advice"),
    [
        ("loads_in_a_value", "warning", "write `&` for `&&`"),
        ("loads_before_an_exit", "warning", "write `&` for `&&`"),
        ("loads_behind_a_large_threshold", "warning", "write `&` for `&&`"),
        ("loads_in_nested_ifs", "warning", "compute all the tests first"),
        ("one_load_behind_a_flag", "note", "write `&` for `&&`"),
        ("three_arms_in_a_loop", "warning", "choose with `c ? a : b`"),
        ("a_store_in_each_arm", "note", "store once"),
        ("three_arms_in_a_grid_stride_loop", "note", "store once"),
        ("one_predicated_load", "warning", "write `&` for `&&`"),
        ("cutoff", "note", "choose with"),
        ("nan_to_zero", "warning", "with no branch"),
        ("blend_by_a_flag", "warning", "`if (c) a[i] = x;`"),
        ("blend_by_two_comparisons", "warning", "`if (c) a[i] = x;`"),
        ("running_minimum", "warning", "`if (a[i] + b[i] < out[i]) out[i] = a[i] + b[i];`"),
        ("running_maximum_by_select", "warning", "`if (a[i] > out[i]) out[i] = a[i];`"),
        ("labels_that_spread", "warning", "`if (label[rows[i]] < label[i])"),
        ("clamp_in_place", "note", "only a new minimum or maximum"),
    ],
)
def test_a_fault_is_one_cause(causes, kernel, severity, advice):
    [cause] = causes(kernel)
    assert cause.severity.value == severity
    assert advice in cause.help


@pytest.mark.parametrize(
    "kernel",
    [
        "loads_joined",
        "gathers",
        "load_behind_its_length",
        "a_division_in_one_arm",
        "reduction_in_shared_memory",
        "blend_by_unrelated_flags",
        "blend_by_a_weight",
    ],
)
def test_a_near_miss_is_left_alone(causes, kernel):
    assert not causes(kernel)


def test_a_minimum_has_no_fix_since_it_may_replace_a_nan(causes):
    assert causes("running_minimum")[0].remedy is None
    assert causes("running_maximum_by_select")[0].remedy is not None
