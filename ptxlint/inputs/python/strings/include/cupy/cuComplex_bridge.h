// Stands in for CuPy's header, which gives the names of <cuComplex.h> to its own complex numbers.
#pragma once
#include "cupy/complex.cuh"

#define STAND_IN_OPERATIONS(Complex, Real, f)                                                \
  using Complex = complex<Real>;                                                             \
  __device__ inline Complex make_##Complex(Real x, Real y) { return {x, y}; }                \
  __device__ inline Real cuCreal##f(Complex z) { return z.real(); }                          \
  __device__ inline Real cuCimag##f(Complex z) { return z.imag(); }                          \
  __device__ inline Real cuCabs##f(Complex z) { return abs(z); }                             \
  __device__ inline Complex cuConj##f(Complex z) { return conj(z); }                         \
  __device__ inline Complex cuCadd##f(Complex a, Complex b) { return a + b; }                \
  __device__ inline Complex cuCsub##f(Complex a, Complex b) { return a - b; }                \
  __device__ inline Complex cuCmul##f(Complex a, Complex b) { return a * b; }                \
  __device__ inline Complex cuCdiv##f(Complex a, Complex b) { return a / b; }                \
  __device__ inline Complex cuCfma##f(Complex a, Complex b, Complex c) { return a * b + c; }
STAND_IN_OPERATIONS(cuFloatComplex, float, f)
STAND_IN_OPERATIONS(cuDoubleComplex, double, )
#undef STAND_IN_OPERATIONS

using cuComplex = cuFloatComplex;
__device__ inline cuComplex make_cuComplex(float x, float y) { return {x, y}; }
__device__ inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return z; }
__device__ inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return z; }
