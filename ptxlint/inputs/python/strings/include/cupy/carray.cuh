// Stands in for CuPy's header, with the names that an ElementwiseKernel may use.
// Arrays are taken to be contiguous, unless STAND_IN_FOR_A_RUN is defined. Then the layout and the strides are CuPy's.
#pragma once
#include <cmath>
#include <cstddef>

#define CUPY_FOR(i, n) \
  for (ptrdiff_t i = (ptrdiff_t)blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += (ptrdiff_t)gridDim.x * blockDim.x)

namespace cupy::type_traits {
template <bool Test, class Then, class Else> struct conditional { using type = Else; };
template <class Then, class Else> struct conditional<true, Then, Else> { using type = Then; };
template <bool Test, class T = void> struct enable_if { using type = T; };
template <class T> struct enable_if<false, T> {};
template <class A, class B> struct is_same { static constexpr bool value = false; };
template <class A> struct is_same<A, A> { static constexpr bool value = true; };
}  // namespace cupy::type_traits

template <typename T, int Axes, bool IsContiguous = false, bool IsSmall = false> struct CArray {
  static constexpr int ndim = Axes;
  static constexpr bool c_contiguous = IsContiguous;
  using index_t = typename cupy::type_traits::conditional<IsSmall, int, ptrdiff_t>::type;

  T* elements;
#ifdef STAND_IN_FOR_A_RUN
  ptrdiff_t count, lengths[Axes ? Axes : 1], steps[Axes ? Axes : 1];
#else
  int count;
  // Where the number of axes is a guess, the code may ask for more. But nvcc reads a parameter of over 128 bytes
  // through its address, which hides `elements` from the analyses.
  ptrdiff_t lengths[Axes < 7 ? 7 : Axes], steps[Axes < 7 ? 7 : Axes];
#endif

  __device__ T* data() const { return elements; }
  __device__ ptrdiff_t size() const { return count; }
  __device__ const ptrdiff_t* shape() const { return lengths; }
  __device__ const ptrdiff_t* strides() const { return steps; }
#ifdef STAND_IN_FOR_A_RUN
  __device__ T& operator[](ptrdiff_t flat) const {
    if (IsContiguous) return elements[Axes ? flat : 0];
    index_t index[Axes ? Axes : 1] = {index_t(flat)};
#pragma unroll
    for (int axis = Axes - 1; axis > 0; --axis) {
      index[axis] = index[0] % index_t(lengths[axis]);
      index[0] /= index_t(lengths[axis]);
    }
    return (*this)[index];
  }
  template <typename Index, int Count> __device__ T& operator[](const Index (&index)[Count]) const {
    index_t offset = 0;
#pragma unroll
    for (int axis = 0; axis < Axes; ++axis) offset += index_t(index[axis]) * index_t(steps[axis]);
    return *reinterpret_cast<T*>(reinterpret_cast<char*>(elements) + offset);
  }
#else
  __device__ T& operator[](ptrdiff_t index) const { return elements[index]; }
  template <typename Index, int Count> __device__ T& operator[](const Index (&index)[Count]) const {
    return elements[flattened<Count - 1>(index)];
  }
  // A loop would index `lengths` with a variable, which takes the parameter's address.
  template <int Axis, typename Index> __device__ ptrdiff_t flattened(const Index* index) const {
    if constexpr (Axis > 0) return flattened<Axis - 1>(index) * lengths[Axis] + index[Axis];
    return index[0];
  }
#endif
};

template <int Axes, bool IsSmall = false> struct CIndexer {
  static constexpr int ndim = Axes;
  using index_t = ptrdiff_t[Axes ? Axes : 1];
  using flat_t = typename cupy::type_traits::conditional<IsSmall, unsigned, size_t>::type;

  typename cupy::type_traits::conditional<IsSmall, int, ptrdiff_t>::type count;
  index_t lengths, index;

  __device__ ptrdiff_t size() const { return count; }
  __device__ const index_t& get() const { return index; }
  __device__ void set(flat_t flat) {
#pragma unroll
    for (int axis = Axes - 1; axis > 0; --axis) {
      index[axis] = flat % flat_t(lengths[axis]);
      flat /= flat_t(lengths[axis]);
    }
    index[0] = flat;
  }
};

namespace stand_in {
template <typename T> __device__ T floor_of_quotient(T x, T y) {
  return y == 0 ? 0 : x / y - (x % y != 0 && (x < 0) != (y < 0));
}
}  // namespace stand_in
__device__ inline int _floor_divide(int x, int y) { return stand_in::floor_of_quotient(x, y); }
__device__ inline long long _floor_divide(long long x, long long y) { return stand_in::floor_of_quotient(x, y); }
__device__ inline unsigned _floor_divide(unsigned x, unsigned y) { return y ? x / y : 0; }
__device__ inline unsigned long long _floor_divide(unsigned long long x, unsigned long long y) { return y ? x / y : 0; }
__device__ inline float _floor_divide(float x, float y) { return floorf(x / y); }
__device__ inline double _floor_divide(double x, double y) { return floor(x / y); }
