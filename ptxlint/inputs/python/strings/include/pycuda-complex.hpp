// Stands in for PyCUDA's header, with the toolkit's Thrust. Its functions are found through their arguments.
#pragma once

// PyCUDA puts the whole source inside `extern "C"`.
extern "C++" {
#include <thrust/complex.h>

namespace thrust {
template <typename T> __device__ T real(const complex<T>& z) { return z.real(); }
template <typename T> __device__ T imag(const complex<T>& z) { return z.imag(); }
}  // namespace thrust
namespace pycuda = thrust;
}
