"""What a program can tell of CuPy. Each expectation follows the source of CuPy."""

import pickle

import cupy as cp
import cupyx
import numpy as np
import pytest

MODULE = cp.RawModule(
    code=r"""
struct Pair { int first; double second; };
__constant__ float weights[2];
template <typename T> __global__ void weigh(T* values, int count) {
    if (threadIdx.x < count) values[threadIdx.x] *= weights[threadIdx.x % 2];
}
extern "C" __global__ void unpack(Pair pair, float2 z, int narrow, float single, const int* none, double* out) {
    out[0] = pair.first + pair.second;
    out[1] = z.x - z.y;
    out[2] = narrow;
    out[3] = single;
    out[4] = none == nullptr;
}
extern "C" __global__ void reverse(int* values) {
    extern __shared__ int tile[];
    tile[threadIdx.x * 512] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[(blockDim.x - 1 - threadIdx.x) * 512];
}""",
    name_expressions=["weigh<float>", "weigh<unsigned>"],
)


def test_arrays_are_not_numpy_arrays():
    x = cp.arange(6).reshape(2, 3)
    assert isinstance(x, cp.ndarray) and not isinstance(x, np.ndarray)
    assert cp.get_array_module(x) is cp and cp.get_array_module(x.get()) is np
    assert isinstance(np.sin(x), cp.ndarray) and isinstance(np.concatenate([x, x]), cp.ndarray)
    assert isinstance(cp.sum(x.get()), np.generic)
    with pytest.raises(TypeError):
        np.asarray(x)
    with pytest.raises(TypeError):
        x + np.arange(3)
    assert pickle.loads(pickle.dumps(x)).tolist() == x.tolist()


def test_single_results_are_arrays():
    x = cp.arange(4, dtype="f")
    for result in (x.sum(), x[1], cp.linalg.norm(x), cp.allclose(x, x), cp.random.rand()):
        assert isinstance(result, cp.ndarray) and result.shape == ()
    assert (np.float32(2) * x / 3).dtype == cp.fft.fft(x).real.dtype == cp.random.rand(2, dtype="f").dtype == "f"


def test_views_share_memory():
    x = cp.zeros((3, 4), "i")
    assert x[1:, 2].data.ptr == x.data.ptr + 24 and x.T.base is x
    assert x[::-1].__cuda_array_interface__["strides"] == (-16, 4)
    x[1, 1][...] = 5
    x.T[0] += 1
    alias = cp.ndarray(2, "i", x.data + 16)
    assert alias.tolist() == [1, 5]
    assert cp.asarray(x) is x and cp.array(x).data.ptr != x.data.ptr


def test_layouts_of_results():
    transposed = cp.ones((3, 4)).T
    assert (transposed * 2).flags.c_contiguous and transposed.copy().flags.c_contiguous
    for result in (transposed.astype("f"), cp.empty_like(transposed), cp.asarray(np.ones((3, 4)).T)):
        assert result.flags.f_contiguous


def test_index_arrays_wrap():
    x = cp.arange(3)
    assert x[cp.array([4, -1])].tolist() == [1, 2]
    cupyx.scatter_add(x, cp.array([0, 0]), 2)
    assert x.tolist() == [4, 1, 2]


def test_raw_templates_and_variables():
    cp.ndarray(2, "f", MODULE.get_global("weights"))[...] = cp.array([2, 3], "f")
    values = cp.ones(5, cp.uint32)
    MODULE.get_function("weigh<unsigned>")((1,), (32,), (values[1:], 3))
    assert values.tolist() == [1, 2, 3, 2, 1]
    with pytest.raises(cp.cuda.driver.CUDADriverError, match="NOT_FOUND"):
        MODULE.get_function("weigh<int>")


def test_raw_arguments_are_not_converted():
    pair = np.array([(1, 0.5)], np.dtype([("first", "i4"), ("second", "f8")], align=True))
    out = cp.empty(5)
    MODULE.get_function("unpack")((0,), (1,), (pair, np.complex64(3 + 1j), -7, 2.0, None, out))
    assert out.tolist() == [1.5, 2, -7, 0, 1]


def test_raw_shared_memory_needs_its_limit_raised():
    reverse, values = MODULE.get_function("reverse"), cp.arange(32, dtype="i")
    reverse.max_dynamic_shared_size_bytes = 65536
    reverse((1,), (32,), (values,), shared_mem=65536)
    assert values.tolist() == list(range(32))[::-1]
    assert reverse.attributes["max_dynamic_shared_size_bytes"] == 65536


def test_compile_errors():
    with pytest.raises(cp.cuda.compiler.CompileException, match="undeclared"):
        cp.RawKernel('extern "C" __global__ void k() { undeclared = 1; }', "k").compile()


def test_elementwise_broadcasts_strided_arrays():
    axpy = cp.ElementwiseKernel("T a, T x, T y", "T z", "z = a * x + y", "axpy")
    x, y = np.arange(24, dtype="f").reshape(2, 3, 4), np.arange(3, dtype="f")
    z = axpy(2, cp.asarray(x).transpose(0, 2, 1)[:, ::-1], cp.asarray(y))
    cp.testing.assert_array_equal(z, 2 * x.transpose(0, 2, 1)[:, ::-1] + y)
    with pytest.raises(TypeError, match="mismatched"):
        axpy(2, cp.asarray(x), cp.asarray(y, "d"))


def test_elementwise_raw_arrays_and_indices():
    kernel = cp.ElementwiseKernel(
        "raw T table",
        "T picked, int64 row",
        "picked = twice(table[last - i]); row = _ind.get()[0]",
        preamble="template <typename U> __device__ U twice(U v) { return 2 * v; }",
        loop_prep="const int last = table.size() - 1",
        reduce_dims=False,
    )
    picked, row = kernel(cp.arange(12)[::2], cp.empty((2, 3), int), cp.empty((2, 3), int))
    assert picked.tolist() == [[20, 16, 12], [8, 4, 0]] and row.tolist() == [[0, 0, 0], [1, 1, 1]]


def test_reductions():
    norm = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "norm2")
    x = np.random.default_rng(0).random((700, 37))
    for axis in (None, 0, 1):
        cp.testing.assert_allclose(norm(cp.asarray(x), axis=axis), np.linalg.norm(x, axis=axis))


def test_streams_and_the_device():
    with cp.cuda.Device(0) as device, cp.cuda.Stream(non_blocking=True) as stream:
        assert cp.cuda.get_current_stream() == stream
        start, end = stream.record(), stream.record()
        end.synchronize()
    assert cp.cuda.get_elapsed_time(start, end) >= 0
    assert device.compute_capability == "90" and device.attributes["MaxThreadsPerMultiProcessor"] == 2048
    assert cp.cuda.runtime.getDeviceProperties(0)["sharedMemPerBlock"] == 48 * 1024
    pool = cp.get_default_memory_pool()
    before, array = pool.used_bytes(), cp.empty(1)
    assert pool.used_bytes() == before + 512
    del array
    assert pool.used_bytes() == before


def test_textures():
    texture, runtime = cp.cuda.texture, cp.cuda.runtime
    array = texture.CUDAarray(texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat), 2, 2)
    array.copy_from(cp.array([[0, 1], [2, 3]], "f"))
    sampling = texture.TextureDescriptor([runtime.cudaAddressModeClamp] * 2, runtime.cudaFilterModeLinear)
    image = texture.TextureObject(texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=array), sampling)
    sample = cp.ElementwiseKernel("U image, float32 at", "float32 y", "y = tex2D<float>(image, at, at)")
    assert sample(image, cp.array([0.5, 1, 9], "f")).tolist() == [0, 1.5, 3]
