"""Sound uses of Numba, each of which checks its own result. `test_numba.py` runs this with pytest."""

import numpy as np
import pytest
from numba import cuda, float32
from numba.cuda.cudadrv import nvrtc
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

TABLE = np.arange(4, dtype=np.int32)
POINT = np.dtype([("x", np.float32), ("id", np.int16)], align=True)


@cuda.jit
def add(values, amount):
    i = cuda.grid(1)
    if i < values.size:
        values[i] += amount


def test_the_device_is_there():
    assert cuda.is_available()
    assert cuda.detect()
    assert cuda.get_current_device().WARP_SIZE == 32


def test_a_large_launch_and_a_view_share_their_memory():
    values = cuda.to_device(np.zeros(100_000, np.float32))
    add.forall(values.size)(values, 1)
    add[4, 32](cuda.as_cuda_array(values)[:100], 2)
    assert values.copy_to_host().sum() == 100_200


def test_a_span_of_time_is_a_scalar():
    days = np.zeros(1, "timedelta64[D]")
    add[1, 1](days, np.timedelta64(3, "D"))
    assert days[0] == np.timedelta64(3, "D")


def test_memory_that_the_host_sees():
    for values in (cuda.managed_array(40, np.float32), cuda.mapped_array(40, np.float32)):
        values[:] = 1
        add[2, 32](values, 2)
        cuda.synchronize()
        assert (values == 3).all()
    plain = np.ones(40, np.float32)
    with cuda.mapped(plain) as mapped:
        add[2, 32](mapped, 2)
        cuda.synchronize()
    assert (plain == 3).all()


def test_streams_and_events():
    stream, start, end = cuda.stream(), cuda.event(), cuda.event()
    host = cuda.pinned_array(32, np.float32)
    host[:] = 1
    start.record(stream)
    values = cuda.to_device(host, stream)
    add[1, 32, stream](values, 1)
    values.copy_to_host(host, stream)
    end.record(stream)
    stream.synchronize()
    assert (host.sum(), start.elapsed_time(end) > 0) == (64, True)


def test_records_and_each_kind_of_array():
    @cuda.jit
    def mirror(points):
        i = cuda.threadIdx.x
        shared = cuda.shared.array(0, float32)
        local = cuda.local.array(2, float32)
        local[i % 2] = cuda.const.array_like(TABLE)[i]
        shared[i] = local[i % 2]
        cuda.syncthreads()
        points[i].x = shared[3 - i]
        points[i].id = i

    points = np.zeros(4, POINT)
    mirror[1, 4, 0, 16](points)
    assert points.tolist() == [(3, 0), (2, 1), (1, 2), (0, 3)]


def test_a_grid_sync_and_atomics():
    @cuda.jit
    def count(total, seen):
        cuda.atomic.add(total, 0, 1)
        cuda.cg.this_grid().sync()
        seen[cuda.grid(1)] = total[0]

    seen = np.zeros(96, np.int32)
    count[3, 32](np.zeros(1, np.int32), seen)
    assert (seen == 96).all()


def test_ufuncs_and_reductions():
    @cuda.vectorize(["float32(float32)"], target="cuda")
    def double(x):
        return x + x

    assert cuda.reduce(lambda a, b: a + b)(double(np.ones(1000, np.float32))) == 2000


def test_random_numbers_are_those_of_the_host():
    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = xoroshiro128p_uniform_float32(states, cuda.grid(1))

    states, out = create_xoroshiro128p_states(32, seed=1), np.zeros(32, np.float32)
    on_host = states.copy_to_host()
    draw[1, 32](states, out)
    assert out[5] == xoroshiro128p_uniform_float32(on_host, 5)


def test_a_debug_kernel_prints_and_raises(capfd):
    @cuda.jit(debug=True, opt=False)
    def complain(n):
        print("n is", n)
        if n:
            raise ValueError("not zero")

    with pytest.raises(ValueError, match="not zero"):
        complain[1, 1](7)
    assert capfd.readouterr().out == "n is 7\n"


@pytest.mark.parametrize("is_compiled", [False, True])
def test_linked_code(is_compiled):
    source = 'extern "C" __device__ int triple(int* result, int x) { *result = 3 * x; return 0; }'
    linked = cuda.CUSource(source)
    if is_compiled:
        linked = cuda.LTOIR(nvrtc.compile(source, "triple.cu", (9, 0), ltoir=True)[0].code)
    triple = cuda.declare_device("triple", "int32(int32)", link=linked)

    @cuda.jit
    def call(values):
        values[0] = triple(values[0])

    values = np.full(1, 5, np.int32)
    call[1, 1](values)
    assert values[0] == 15


def test_a_linked_c_function_with_no_result():
    source = cuda.CUSource('extern "C" __device__ void consume(int x) {}')
    consume = cuda.declare_device("consume", "void(int32)", link=source, abi="c")

    @cuda.jit
    def call(values):
        consume(values[0])
        values[0] = 7

    values = np.zeros(1, np.int32)
    call[1, 1](values)
    assert values[0] == 7


def test_a_kernel_that_compiles_only_without_lines():
    @cuda.jit
    def measure(out, nested):
        out[0] = len(nested)

    out = np.zeros(1, np.int32)
    measure[1, 1](out, ((), (), ()))
    assert out[0] == 3


def test_each_inlined_call_has_its_own_shared_array():
    from helpers import staged

    @cuda.jit
    def both(out):
        first, second = staged(1), staged(2)
        out[0] = first[0] * 10 + second[0]

    out = np.zeros(1, np.float32)
    both[1, 1](out)
    assert out[0] == 12
