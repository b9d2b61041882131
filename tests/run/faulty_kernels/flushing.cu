// nvcc-flags: --use_fast_math
#include "kernel.h"

KERNEL(subnormal_epsilon) { out[I] = rsqrtf((in[I] - 1) * x + 1e-40f); }  // expect: flush-to-zero error
KERNEL(subnormal_data) { out[I] = 1 / __int_as_float(index[I] + 0x400000); }  // expect: flush-to-zero error

KERNEL(underflow) { out[I] = expf(-in[I]); }
KERNEL(normal_epsilon) { out[I] = rsqrtf(in[I] * 1e-20f * x * 1e-20f + 1e-30f); }
KERNEL(divisor_is_tested) { float sum = expf(-in[I]) * x; out[I] = sum > 0 ? 1 / sum : 0; }
