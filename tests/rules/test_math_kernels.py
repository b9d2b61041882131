"""The math rules on compiled CUDA. Each fault stands beside the sound kernels that resemble it."""

import pytest

import ptxlint
from ptxlint.core.remedy import MaskRemainder, UseAccurateCall
from ptxlint.core.report import Report
from ptxlint.engine.triage.causes import with_causes

HEAD = """#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define J (blockIdx.y * blockDim.y + threadIdx.y)
"""
KERNEL = 'extern "C" __global__ void {}(const float* x, const int* keys, float* y, float w, int n, int m) {{\n{}\n}}\n'
WARNING, NOTE, SILENT = ["warning"], ["note"], []
KERNELS = {
    "fast-pow-domain": {
        "cube_of_data": (WARNING, "y[I] = __powf(x[I], 3);"),
        "polynomial": (WARNING, "float s = 0; for (int k = 0; k < n; k++) s += x[k] * __powf(y[I], k); y[I] = s;"),
        "squared_dot": (WARNING, "float s = 0; for (int k = 0; k < n; k++) s += x[k] * y[I]; y[I] = __powf(s, 2);"),
        "squared_sample": (WARNING, "y[I] = __powf(((const short*)keys)[I] / 32768.f, 2);"),
        "centred_unit": (WARNING, "y[I] = __powf(2 * x[I] - 1, 5);"),
        "double_well": (WARNING, "y[I] = __powf(x[I] * x[I] - 1, 2);"),
        "squared_logarithm": (WARNING, "y[I] = __powf(__logf(x[I]), 2);"),
        "compound_interest": (NOTE, "y[I] = __powf(1 + x[I], 12);"),
        "scaled_length": (NOTE, "y[I] = __powf(w / sqrtf(x[I]), 6);"),
        "negative_root": (["error"], "y[I] = __powf(-1 - fabsf(x[I]), 0.3f);"),
        "squared_byte": (SILENT, "y[I] = __powf(((const unsigned char*)keys)[I] / 255.f, 2);"),
    },
    "fast-trig-range": {
        "tone": (WARNING, "y[I] = __cosf(w * I + x[0]);"),
        "running_phase": (
            NOTE,
            'float t = x[I]; _Pragma("unroll 1") for (int k = 0; k < n; k++) { t += w; y[I] += __sinf(t); }',
        ),
        "tone_within_a_block": (NOTE, "y[I] = __sinf(w * threadIdx.x);"),
        "strided_tone": (WARNING, "for (int i = I; i < n; i += blockDim.x * gridDim.x) y[i] = __sinf(w * (i / 8e2f));"),
        "chirp": (WARNING, "float t = I * w; y[I] = __sinf(6.2831853f * t * (1 + t));"),
        "fourier": (
            WARNING,
            "float s = 0; for (int t = 0; t < n; t++) s += x[t] * __cosf(6.2831853f * I * t / n); y[I] = s;",
        ),
        "whole_radians": (WARNING, "y[I] = __sinf(I);"),
        "sampled_tone": (WARNING, "int i = I; if (i < n) y[i] = __sinf(6.2831853f * w * i / m);"),
        "standing_wave": (SILENT, "int i = I; if (i < n) y[i] = __sinf(6.2831853f * w * i / n);"),
        "one_turn": (SILENT, "int i = I; if (i < n) y[i] = __sinf(6.2831853f * i / m);"),
        "constant_period": (SILENT, "int i = I; y[i] = __sinf(6.2831853f * (i % 100) / 100);"),
        "column_by_subtraction": (NOTE, "int i = I, row = i / n; y[i] = __sinf(w * (i - row * n)) + row;"),
        "tone_of_a_block": (NOTE, "y[I] = __sinf(w * blockIdx.x);"),
        "phase_of_a_distance": (NOTE, "y[I] = __cosf(x[0] * sqrtf(x[I]));"),
        "mains_hum": (NOTE, "y[I] = __sinf(x[I] - 377 * w);"),
        "degrees": (SILENT, "y[I] = __sinf(x[I] * 0.01745f);"),
        "short_tone": (NOTE, "y[I] = __sinf(w * I);"),
        "slow_tone": (NOTE, "y[I] = __sinf(w * I);"),
        "slow_drift": (NOTE, "y[I] = __sinf(1e-4f * I);"),
        "ripples": (NOTE, "y[J * n + I] = __sinf(w * I);"),
        "wrapped_tone": (NOTE, "y[I] = __sinf(w * (I % n));"),
        "hashed": (NOTE, "float h = __sinf(12.9898f * I) * 43758.5f; y[I] = h - floorf(h);"),
        "rate_times_time": (NOTE, "y[I] = __sinf(w * x[I]);"),
        "turns_subtracted": (NOTE, "double t = (double)w * I; y[I] = __sinf(t - 6.283185307 * rint(t / 6.283185307));"),
        "turns_truncated": (NOTE, "double t = (double)w * I; y[I] = __sinf(6.2831853f * (t - (long long)t));"),
        "turns_by_fmod": (NOTE, "y[I] = __sinf(fmod((double)w * I, 6.283185307179586));"),
        "window": (SILENT, "y[I] = __cosf(6.2831853f * I / (n - 1));"),
        "reduced_fourier": (
            SILENT,
            "float s = 0; for (int t = 0; t < n; t++) s += __cosf(6.2831853f * (I * t % n) / n); y[I] = s;",
        ),
        "reduced_tone": (SILENT, "double t = (double)w * I; y[I] = __sinf(6.2831853f * (float)(t - floor(t)));"),
    },
    "fast-exp-overflow": {
        "softplus": (WARNING, "y[I] = __logf(1 + __expf(x[I]));"),
        "fused_shift": (
            SILENT,
            "float s = 0; for (int k = 0; k < n; k++) s += __expf(fmaf(x[k], w, -y[I])); y[I] = __logf(s);",
        ),
        "fused_offset": (
            WARNING,
            "float s = 0; for (int k = 0; k < n; k++) s += __expf(fmaf(x[k], w, y[I])); y[I] = __logf(s);",
        ),
        "logistic_slope": (WARNING, "float e = __expf(-w * x[I]); y[I] = e / ((1 + e) * (1 + e));"),
        "log_sigmoid": (WARNING, "y[I] = __logf(1 / (1 + __expf(-x[I])));"),
        "log_sigmoid_with_a_floor": (SILENT, "y[I] = __logf(1 / (1 + __expf(-x[I])) + 1e-7f);"),
        "log_cosh": (WARNING, "float d = x[I] - w; y[I] = __logf(0.5f * (__expf(d) + __expf(-d)));"),
        "boltzmann": (
            WARNING,
            "float z = 0; for (int k = 0; k < n; k++) z += __expf(-x[k * m + I] / w); y[I] = __expf(-x[I] / w) / z;",
        ),
        "softplus_by_log1p": (WARNING, "y[I] = log1pf(__expf(w * x[I])) / w;"),
        "softplus_by_log": (WARNING, "y[I] = logf(1 + __expf(x[I]));"),
        "softplus_in_double": (WARNING, "y[I] = log(1.0 + __expf(x[I]));"),
        "log_sum_exp": (
            WARNING,
            "float s = 0; for (int k = 0; k < n; k++) s += __expf(x[k * m + I]); y[I] = __logf(s);",
        ),
        "softmax_in_place": (
            WARNING,
            "float s = 0; for (int k = 0; k < n; k++) s += y[k * m + I] = __expf(x[k * m + I]);"
            "for (int k = 0; k < n; k++) y[k * m + I] /= s;",
        ),
        "softmax_of_a_block": (
            WARNING,
            "__shared__ float s; float e = __expf(x[I]); if (!threadIdx.x) s = 0; __syncthreads();"
            "atomicAdd(&s, e); __syncthreads(); y[I] = e / s;",
        ),
        "stable_softmax_in_place": (
            SILENT,
            "float s = 0; for (int k = 0; k < n; k++) s += y[k * m + I] = __expf(x[k * m + I] - x[I]);"
            "for (int k = 0; k < n; k++) y[k * m + I] /= s;",
        ),
        "stable_softmax_with_an_epsilon": (
            SILENT,
            "__shared__ float s; float e = __expf(x[I] - w); if (!threadIdx.x) s = 0; __syncthreads();"
            "atomicAdd(&s, e); __syncthreads(); y[I] = e / (s + 1e-6f) + __logf(s + 1e-6f);",
        ),
        "log_of_a_price": (SILENT, "for (int k = 0; k < n; k++) w *= __expf(x[k]); y[I] = __logf(w / m);"),
        "stable_softplus": (SILENT, "y[I] = fmaxf(x[I], 0) + log1pf(__expf(-fabsf(x[I])));"),
        "softplus_with_a_threshold": (SILENT, "float v = x[I]; y[I] = v > 20 ? v : log1pf(__expf(v));"),
        "selected_softplus": (SILENT, "float v = x[I], s = __logf(1 + __expf(w * v)); y[I] = w * v > 20 ? v : s;"),
        "mish": (SILENT, "float v = x[I], s = log1pf(__expf(v));\ny[I] = v * tanhf(s);"),
        "stable_log_sum_exp": (
            SILENT,
            "float t = fmaxf(x[I], w); y[I] = t + __logf(__expf(x[I] - t) + __expf(w - t));",
        ),
    },
    "fast-log-accuracy": {
        "log_return": (NOTE, "int i = I; y[i] = __logf(x[i + 1] / x[i]);"),
        "inverse_tanh": (NOTE, "y[I] = __logf((1 + x[I]) / (1 - x[I]));"),
        "moneyness": (SILENT, "y[I] = __logf(x[I] / y[I]);"),
    },
    "fast-div-range": {
        "huge_offset": (WARNING, "y[I] = __fdividef(x[I], w * w + 1e38f);"),
    },
    "slow-pow": {
        "squares": (WARNING, "float s = 0; for (int k = 0; k < n; k++) s += powf(x[k] - w, 2); y[I] = s;"),
        "inverse_cubes": (WARNING, "float s = 0; for (int k = 0; k < n; k++) s += powf(x[k], -1.5f); y[I] = s;"),
        "two_lines": (WARNING, "float s = powf(x[I], 3);\ny[I] = s + powf(y[I], 1.f / 3);"),
        "square_in_double": (WARNING, "y[I] = pow(x[I], 2.0);"),
        "scaled_in_double": (WARNING, "y[I] = 0.1 * pow(x[I], 2.0);"),
        "decay": (WARNING, "float s = 0; for (int t = 1; t <= n; t++) s += x[t] * powf(w, t); y[I] = s;"),
        "halving": (WARNING, "double s = 0; for (int t = 0; t < n; t++) s += x[t] * pow(0.5, 2 * t + 1); y[I] = s;"),
        "unrolled": (WARNING, '_Pragma("unroll") for (int t = 2; t < 6; t++) w += x[t] * powf(x[I], t); y[I] = w;'),
        "one_square": (NOTE, "y[I] = powf(x[I], 2);"),
        "gamma_curve": (SILENT, "for (int k = 0; k < n; k++) y[I] += powf(x[k], 2.2f);"),
        "any_norm": (SILENT, "for (int k = 0; k < n; k++) y[I] += powf(x[k], w);"),
        "high_power": (SILENT, "for (int k = 0; k < n; k++) y[I] += powf(x[k], 50);"),
        "base_that_changes": (SILENT, "float s = 0; for (int k = 0; k < n; k++) s += powf(x[k], k); y[I] = s;"),
        "falling_exponent": (SILENT, "float s = 0; for (int k = 0; k < n; k++) s += powf(w, n - k); y[I] = s;"),
        "loaded_exponent": (SILENT, "float s = 0; for (int k = 0; k < n; k++) s += powf(w, k + keys[k]); y[I] = s;"),
        "fast_squares": (SILENT, "for (int k = 0; k < n; k++) y[I] += __powf(fabsf(x[k]), 2);"),
        "exponentials": (SILENT, "for (int k = 0; k < n; k++) y[I] += expf(2 * x[k]) + exp10f(x[k]) + tgammaf(x[k]);"),
    },
    "slow-int-division": {
        "flat_index": (WARNING, "int i = I; y[i] = x[i] * (i % n + 2 * (i / n % m) + 3 * (i / (n * m)));"),
        "doubling": (WARNING, "for (int s = 1; s < n; s *= 2) if (threadIdx.x % (2 * s) == 0) y[I] += x[I + s];"),
        "by_data": (NOTE, "int s = 0; for (int k = 0; k < n; k++) s += (s + I) % (keys[k] + 1); y[I] = s;"),
        "signed_multiple": (WARNING, "for (int s = 1; s < n; s *= 2) if (keys[I] % (2 * s) == 0) y[I] += x[I + s];"),
        "signed_remainder": (WARNING, "for (int s = 1; s < n; s *= 2) y[I] += keys[I] % (2 * s);"),
        "one_in_each_arm": (SILENT, "int i = I; if (w > 0) y[i] = x[i] * (i / n); else y[i + 1] = x[i] + (i + 7) % n;"),
        "row_and_column": (SILENT, "int i = I; y[i] = x[i % n * m + i / n];"),
        "beside_much_work": (
            SILENT,
            "for (int k = 0; k < n; k++) { float v = x[(I + k) % m];"
            '_Pragma("unroll") for (int s = 0; s < 3000; s++) v = v * v + w; y[I] += v; }',
        ),
    },
}
LAUNCHES = """void launch(float* y, int n) {
    short_tone<<<4, 256>>>(y, 0, y, 1, n, n);
    tone_of_a_block<<<1024, 256>>>(y, 0, y, 1, n, n);
    slow_tone<<<4096, 256>>>(y, 0, y, 1e-5f, n, n);
}
"""
BODIES = {name: body for kernels in KERNELS.values() for name, (_, body) in kernels.items()}


@pytest.fixture(scope="module")
def causes_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("math") / "k.cu"
    path.write_text(HEAD + "".join(KERNEL.format(name, body) for name, body in BODIES.items()) + LAUNCHES)
    report = ptxlint.check(path, select="math", min_severity="note", cache=False)
    assert not report.errors

    def causes(name, rule):
        """A report joins the causes of kernels that are alike, so each kernel's findings are grouped again."""
        own = with_causes(Report(findings=[finding for finding in report.findings if name in finding.kernels]))
        return [cause for cause in own.causes if cause.rule == rule]

    return causes


@pytest.mark.parametrize(("rule", "name"), [(rule, name) for rule in KERNELS for name in KERNELS[rule]])
def test_severity(causes_of, rule, name):
    assert [cause.severity.value for cause in causes_of(name, rule)] == KERNELS[rule][name][0]


@pytest.mark.parametrize(
    ("rule", "name", "remedy"),
    [
        ("fast-trig-range", "whole_radians", UseAccurateCall("sin")),
        ("fast-trig-range", "tone", None),
        ("fast-trig-range", "slow_drift", None),
        ("fast-pow-domain", "negative_root", None),
    ],
)
def test_an_accurate_call_is_offered_only_where_it_gives_the_right_result(causes_of, rule, name, remedy):
    [cause] = causes_of(name, rule)
    assert cause.remedy == remedy


@pytest.mark.parametrize(
    ("rule", "name", "words"),
    [
        ("slow-int-division", "flat_index", "make `n` and `m` template parameters"),
        ("slow-int-division", "doubling", "a mask, `& (2 * s - 1)`, or give the work to consecutive threads"),
        ("slow-pow", "squares", "write the power as `x * x` for its base `x`"),
        ("slow-pow", "inverse_cubes", "write the power as `1 / (x[k] * sqrtf(x[k]))`"),
        ("slow-pow", "decay", "multiply that by the base in each iteration"),
        ("slow-pow", "unrolled", "multiply that by the base in each iteration"),
        ("fast-trig-range", "tone", "`6.2831853f * (float)(turns - rint(turns))`"),
        ("fast-exp-overflow", "softplus", "log1pf(__expf(-fabsf(x)))"),
        ("fast-exp-overflow", "log_sigmoid", "is minus a softplus; write"),
        ("fast-log-accuracy", "log_return", "`log1pf((a - b) / b)`"),
        ("fast-exp-overflow", "log_sum_exp", "add it to the logarithm"),
    ],
)
def test_advice(causes_of, rule, name, words):
    [cause] = causes_of(name, rule)
    assert words in cause.help


@pytest.mark.parametrize(("name", "remedy"), [("signed_multiple", MaskRemainder()), ("signed_remainder", None)])
def test_a_mask_replaces_a_signed_remainder_only_in_a_test_for_zero(causes_of, name, remedy):
    [cause] = causes_of(name, "slow-int-division")
    assert cause.remedy == remedy


def test_an_exponent_that_makes_a_power_double_is_one_cause_with_it(causes_of):
    [cause] = causes_of("square_in_double", "slow-pow")
    assert {site.rule for site in cause.sites} == {"slow-pow", "fp64-promotion"}


def test_another_double_literal_keeps_its_own_cause(causes_of):
    [cause] = causes_of("scaled_in_double", "fp64-promotion")
    assert "`0.1f`" in cause.help


NUMBA = """import math
from numba import cuda, float32
@cuda.jit("void(float32[::1], float32[::1], float32)", fastmath=True)
def k(x, y, w):
    i = cuda.grid(1)
    total = {}
    {}
    y[i] = total
"""
SQUARES = "for t in range(x.size): total += (x[t] - w) ** 2.0"


@pytest.mark.parametrize(
    ("start", "body", "helps"),
    [
        ("float32(0)", SQUARES, ["`x * x`"]),
        ("0.0", SQUARES, ["`x * x`", "the first value of `total`"]),
        ("x[i]", "total = math.pow(total, 1 / 2)", ["`math.sqrt(total)`"]),
        ("x[i]", "if i < y.size: total = math.sin(w * float32(i) / float32(x.size))", []),
        ("x[i]", "total = math.sin(w * float32(i))", ["`float32(2 * math.pi * (turns - math.floor(turns)))`"]),
        ("x[i]", "turns = w * i; total = math.sin(float32(2 * math.pi * (turns - math.floor(turns))))", []),
        ("x[i]", "total *= math.sin(float32(w * i % 6.283185307179586))", []),
        ("1", "while total < x.size: y[i % (2 * total)] += w; total *= 2", ["`& (2 * total - 1)`"]),
    ],
)
def test_numba_warnings(tmp_path, start, body, helps):
    (tmp_path / "k.py").write_text(NUMBA.format(start, body))
    causes = ptxlint.check(tmp_path / "k.py", select="math", cache=False).causes
    assert len(causes) == len(helps)
    assert all(words in cause.help for words, cause in zip(helps, causes, strict=True))
