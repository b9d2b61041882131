#include "kernel.h"

KERNEL(negative_base) { out[I] = __powf(in[I] - 3, 3 * x); }  // expect: fast-pow-domain error
KERNEL(zero_to_the_zero) { out[I] = __powf(in[I] - 1, x - 1); }  // expect: fast-pow-domain error
KERNEL(huge_divisor) { out[I] = __fdividef(in[I] * 1e36f, in[I] * 2e36f); }  // expect: fast-div-range error
KERNEL(logistic) { float e = __expf(in[I]); out[I] = e / (1 + e); }  // expect: fast-exp-overflow error
KERNEL(small_growth) { out[I] = __logf(1 + in[I] * 1e-7f); }  // expect: fast-log-accuracy warning
KERNEL(large_angle) { out[I] = __sinf(in[I] * 10001); }  // expect: fast-trig-range warning

KERNEL(positive_base) { out[I] = __powf(in[I], 3 * x); }
KERNEL(power_behind_its_test) { float base = in[I] - 3, power = __powf(base, 3 * x); out[I] = base > 0 ? power : 0; }
KERNEL(nan_is_replaced) { float power = __powf(in[I] - 3, 3 * x); out[I] = isnan(power) ? 0 : power; }
KERNEL(root_is_nan_anyway) { out[I] = __powf(in[I] - 3.5f, x / 2); }
KERNEL(tiny_quotient) { out[I] = __fdividef(x, in[I] * 2e36f); }
KERNEL(sigmoid) { out[I] = __fdividef(1, 1 + __expf(in[I])); }
KERNEL(logistic_behind_its_test) { float e = __expf(in[I]), share = __fdividef(e, 1 + e); out[I] = in[I] > 20 ? 1 : share; }
KERNEL(logarithm_in_a_sum) { out[I] = in[I] + __logf(1 + in[I] * 1e-7f); }
KERNEL(shader_hash) { float noise = __sinf(in[I] * 10001) * 43758.5f; out[I] = noise - floorf(noise); }
KERNEL(accurate_functions)
{
    float v = in[I];
    out[I] = powf(v - 3, 3 * x) + sinf(v * 10001) + expf(v) + tanhf(v) + fmodf(v * 1e36f, 2e38f * x) + erfcf(v) +
             rhypotf(v * 1e-42f, 0) + cbrtf(v * 1e-42f) + logf(v * 1e-42f) + expm1f(v) + coshf(v);
}
