"""`fast-exp-overflow` without fast math. Each fault stands beside the sound kernels that resemble it."""

import pytest

import ptxlint

HEAD = "#include <cuda_fp16.h>\n#define I (blockIdx.x * blockDim.x + threadIdx.x)\n"
PARAMETERS = "const float* x, const bool* keep, const __half* h, const double* d, float* y, float w, int n"
WARNING, NOTE, SILENT = {"warning"}, {"note"}, set()
KERNELS = {
    "slope_by_reciprocal": (WARNING, "float t = 1 + expf(w * (3 - x[I])), s = 1 / t; y[I] = w * (t - 1) * s * s;"),
    "slope_by_square": (WARNING, "float e = expf(-x[I]); y[I] = e / ((1 + e) * (1 + e));"),
    "tanh": (WARNING, "float e = expf(2 * x[I]); y[I] = (e - 1) / (e + 1);"),
    "tanh_of_opposites": (WARNING, "float v = x[I]; y[I] = (expf(v) - expf(-v)) / (expf(v) + expf(-v));"),
    "blended_elu": (WARNING, "float v = x[I]; y[I] = (v > 0) * v + (v <= 0) * (expf(v) - 1);"),
    "loaded_flag": (WARNING, "y[I] = keep[I] * expf(x[I]);"),
    "growth_times_decay": (WARNING, "y[I] = expf(x[I]) * expf(-x[I + n]);"),
    "sinh_over_cosh": (WARNING, "float v = x[I]; y[I] = sinhf(v) / coshf(v);"),
    "cosh_less_sinh": (WARNING, "float v = x[I]; y[I] = coshf(v) - sinhf(v);"),
    "slope_by_pow": (WARNING, "float e = expf(-x[I]); y[I] = e / powf(1 + e, 2);"),
    "slope_in_base_two": (WARNING, "float e = exp2f(x[I]), s = 1 / (1 + e); y[I] = e * (s * s);"),
    "half": (WARNING, "__half e = hexp(h[I]); y[I] = e / (e + __half(1));"),
    "double_kept_as_float": (WARNING, "float e = exp(2.0 * x[I]); y[I] = (e - 1) / (e + 1);"),
    "tanh_by_expm1": (WARNING, "float e = expm1f(2 * x[I]); y[I] = e / (e + 2);"),
    "softplus": (WARNING, "y[I] = logf(1 + expf(x[I]));"),
    "softmax": (WARNING, "float s = 0; for (int k = 0; k < n; k++) s += expf(x[k]); y[I] = expf(x[I]) / s;"),
    "masked_decay": (WARNING, "y[I] = (blockIdx.x >= threadIdx.x) * expf(x[blockIdx.x] - x[threadIdx.x]);"),
    "log_cosh": (WARNING, "y[I] = logf(coshf(x[I] - w));"),
    "rectified_weight": (WARNING, "y[I] = fmaxf(x[I + n], 0) * expf(x[I]);"),
    "slope_by_negative_pow": (WARNING, "float e = expf(w * (x[I] - 3)); y[I] = -w * e * powf(1 + e, -2.f);"),
    "steep_double": (WARNING, "double e = exp(d[I] / w); y[I] = e / (1 + e);"),
    "cut_off_on_one_term": (
        WARNING,
        "float r = x[I]; if (r > x[0]) return; float t = 1 + expf(x[1] - w * r); y[I] = (t - 1) * (1 / t) * (1 / t);",
    ),
    "mask_in_place": (WARNING, "float v = y[I]; y[I] = (v <= 0) * expf(v);"),
    "cut_off_under_a_steepness": (
        WARNING,
        "float r = x[I]; if (r > 6) return; float t = 1 + expf(w * (3 - r)), s = 1 / t; y[I] = (t - 1) * s * s;",
    ),
    "chosen_by_other_data": (WARNING, "float e = expf(x[I]), s = 1 / (1 + e); y[I] = x[I + n] > 0 ? e * s * s : 0;"),
    "beside_an_argument": (WARNING, "float t = w + expf(x[I]), s = 1 / t; y[I] = (t - w) * s * s;"),
    "gumbel": (WARNING, "float e = expf(w * x[I]); y[I] = e * expf(-e);"),
    "damped_repeatedly": (SILENT, "float e = x[I]; for (int s = 0; s < 4; s++) e *= expf(-0.02f * e); y[I] = e;"),
    "growth_from_an_array": (NOTE, "y[I] = expf(x[I]); __syncthreads(); y[I + n] = y[I ^ 1] * expf(-x[I + n]);"),
    "double": (NOTE, "double e = exp(d[I]); y[I] = e / (1 + e);"),
    "softplus_of_doubles": (NOTE, "y[I] = log(1 + exp(d[I]));"),
    "ratio_of_two": (NOTE, "float p = expf(x[I]), q = expf(x[I + n]); y[I] = p / (p + q);"),
    "ratio_of_two_in_place": (NOTE, "float p = expf(y[I]), q = expf(y[I + n]); y[I] = p / (p + q);"),
    "of_arguments_alone": (NOTE, "float e = expf(w); y[I] = e / (1 + e);"),
    "term_of_a_formula": (NOTE, "y[I] = logf(x[I + n] + w * expf(x[I]));"),
    "decays": (NOTE, "float s = 0; for (int k = 0; k < n; k++) s += expf(-x[k]); y[I] = expf(-x[I]) / s;"),
    "sigmoid": (SILENT, "y[I] = 1 / (1 + expf(-x[I]));"),
    "stable_slope": (SILENT, "float s = 1 / (1 + expf(-x[I])); y[I] = s * (1 - s) * x[I];"),
    "clamped": (SILENT, "float e = expf(fminf(x[I], 80)); y[I] = e / (1 + e);"),
    "not_positive": (SILENT, "float e = expf(-fabsf(x[I])); y[I] = e / ((1 + e) * (1 + e));"),
    "branch_on_the_sign": (
        SILENT,
        "float v = x[I]; if (v >= 0) y[I] = 1 / (1 + expf(-v)); else { float e = expf(v); y[I] = e / (1 + e); }",
    ),
    "masked_stable_softmax": (
        SILENT,
        "float m = -1e30f, s = 0; for (int k = 0; k < n; k++) m = fmaxf(m, x[k]); for (int k = 0; k < n; "
        "k++) s += expf(x[k] - m); y[I] = keep[I] * expf(x[I] - m) / s;",
    ),
    "selected_elu": (SILENT, "float v = x[I]; y[I] = v > 0 ? v : expf(v) - 1;"),
    "sinh_by_hand": (
        SILENT,
        "float v = x[I]; y[I] = (expf(v) - expf(-v)) / 2 + sinhf(v) + coshf(w * v) + tanhf(v) * erfcf(v);",
    ),
    "clamped_result": (SILENT, "float e = fminf(expf(x[I]), 1e18f); y[I] = e / (1 + e);"),
    "tested_magnitude": (
        SILENT,
        "float v = x[I]; if (fabsf(v) > 20) { y[I] = copysignf(1, v); return; } float e = expf(2 * v); "
        "y[I] = (e - 1) / (e + 1);",
    ),
    "tested_result": (SILENT, "float e = expf(x[I]); if (isinf(e)) { y[I] = 1; return; } y[I] = e / (1 + e);"),
    "gate": (SILENT, "y[I] = expf(x[I]) / (1 + expf(x[I + n]));"),
    "mish": (SILENT, "float v = x[I]; y[I] = v * tanhf(log1pf(expf(v)));"),
    "clamped_half": (SILENT, "__half e = hexp(__hmin(h[I], __half(10))); y[I] = e / (e + __half(1));"),
    "stable_doubles": (SILENT, "double e = exp(-fabs(d[I])); y[I] = e / (1 + e) + 1 / (1 + exp(d[0])) + log1p(e);"),
    "masked_gaussian": (SILENT, "float v = x[I]; y[I] = keep[I] * expf(-v * v / w);"),
    "softplus_with_a_threshold": (SILENT, "float v = x[I]; y[I] = v > 20 ? v : logf(1 + expf(v));"),
    "clamped_blend": (SILENT, "float v = x[I]; y[I] = (v > 0) * v + (v <= 0) * (expf(fminf(v, 0)) - 1);"),
    "only_in_divisors": (SILENT, "float v = x[I]; y[I] = 1 / (coshf(v) * coshf(v)) + expm1f(v) + v / expm1f(v);"),
    "sign_chosen": (SILENT, "float v = x[I]; float e = expf(v > 0 ? -v : v); y[I] = (v > 0 ? 1 : e) / (1 + e);"),
    "double_softplus_with_a_threshold": (SILENT, "double v = d[I]; y[I] = v > 30 ? v : log(1 + exp(v));"),
    "scaled_difference": (SILENT, "float e = expf(x[I]); y[I] = (w + e * x[1]) - e * x[2];"),
    "long_chain_of_products": (
        SILENT,
        'float s = expf(x[I]); _Pragma("unroll") for (int k = 0; k < 2000; k++) s = s * w + s * x[k % 2]; y[I] = s;',
    ),
    "padded_load": (SILENT, "y[I] = (I < n ? x[I + n] : 0) * expf(x[I]);"),
    "cut_off_in_time": (SILENT, "float r = x[I]; if (r > 6) return; float e = expf(9 * (r - 3)); y[I] = e / (1 + e);"),
    "lesser_of_opposites": (SILENT, "float z = w * (x[I] - 3), e = expf(fminf(z, -z)); y[I] = e / (1 + e);"),
    "tested_reciprocal": (SILENT, "float e = expf(x[I]), s = 1 / (1 + e); if (s > 0) y[I] = e * s * s;"),
    "nan_dropped_by_a_minimum": (SILENT, "float e = expf(x[I]); y[I] = fminf(e / (1 + e), 1);"),
    "inside_library_functions": (SILENT, "float e = expf(x[I]); y[I] = powf(e, w) + erfcf(e) + asinhf(e);"),
}


def check(path, source):
    path.write_text(source)
    report = ptxlint.check(path, select="fast-exp-overflow", min_severity="note", cache=False, ptxas="off")
    assert not report.errors
    return report.findings


@pytest.fixture(scope="module")
def findings_in(tmp_path_factory):
    kernels = (
        f'extern "C" __global__ void of_{name}({PARAMETERS}) {{\n{body}\n}}\n' for name, (_, body) in KERNELS.items()
    )
    findings = check(tmp_path_factory.mktemp("exponentials") / "k.cu", HEAD + "".join(kernels))
    return lambda name: [finding for finding in findings if f"of_{name}" in finding.kernels]


@pytest.mark.parametrize("name", KERNELS)
def test_severity(findings_in, name):
    assert {finding.severity.value for finding in findings_in(name)} == KERNELS[name][0]


@pytest.mark.parametrize(
    ("name", "label", "advice"),
    [
        ("slope_by_reciprocal", "infinity times zero", "`s * (1 - s)`"),
        ("slope_by_pow", "infinity over infinity", "`s * (1 - s)`"),
        ("half", "infinity over infinity", "`s = 1 / (1 + exp(-x))`"),
        ("tanh_of_opposites", "infinity over infinity", "call `tanh(x)`"),
        ("blended_elu", "infinity times zero", "`keep ? value : 0.0f`"),
        ("growth_times_decay", "infinity times zero", "`exp(a - b)`"),
        ("cosh_less_sinh", "infinity minus infinity", "cancel the exponentials"),
    ],
)
def test_wording(findings_in, name, label, advice):
    [finding] = findings_in(name)
    assert finding.label == label
    assert advice in finding.help


OPENCL = """\
__kernel void slope(__global float* a) { float e = exp(-a[get_global_id(0)]), s = 1 / (1 + e); a[0] = e * s * s; }
__kernel void softplus(__global float* a) { a[0] = log(1 + exp(a[get_global_id(0)])); }
__kernel void stable(__global float* a) { float e = exp(-fabs(a[get_global_id(0)])); a[0] = e / (1 + e); }
__kernel void bounded_factor(__global float* a) { a[0] = exp(a[get_global_id(0)]) * exp(fmin(a[1], 0)); }
"""


def test_opencl(tmp_path):
    assert [finding.line for finding in check(tmp_path / "k.cl", OPENCL)] == [1, 2]
