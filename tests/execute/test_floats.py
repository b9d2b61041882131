"""Floating-point instructions. Where IEEE 754 leaves a result open, the expected one is an H100's."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from tests.execute.support import run_snippet

INF, NAN = math.inf, math.nan


def run(code, *sources):
    """One lane for each item of the sources, which `code` finds in %a, %b and %c. It gives %d and the faults."""
    columns = [np.atleast_1d(source) for source in sources]
    words = [column.view(f"u{column.itemsize}").astype(np.uint64) for column in columns]
    loads = "".join(
        f"mad.wide.u32 %at, %t, 8, %p{number + 1}; ld.global.b64 %{'abc'[number]}, [%at];"
        for number in range(len(words))
    )
    body = f"{loads} {code} mad.wide.u32 %at, %t, 8, %p0; st.global.b64 [%at], %d;"
    ran = run_snippet(body, np.zeros(len(words[0]), np.uint64), *words, block=len(words[0]))
    assert ran.execution.ending == "finished", ran.execution.reason
    return ran.arrays[0], ran.execution.faults


def apply(opcode, *sources):
    return run(f"{opcode} %d, {', '.join('%' + name for name in 'abc'[: len(sources)])};", *sources)


def singles(opcode, *sources):
    bits, faults = apply(opcode, *(np.array(source, np.float32) for source in sources))
    return bits.astype(np.uint32).view(np.float32), faults


def rounded(exact, rounding, dtype):
    guess = dtype(float(exact))
    near = [np.nextafter(guess, dtype(-INF)), guess, np.nextafter(guess, dtype(INF))]
    below = max(value for value in near if Fraction(float(value)) <= exact)
    above = min(value for value in near if Fraction(float(value)) >= exact)
    nearest = min(below, above, key=lambda value: (abs(Fraction(float(value)) - exact), value.tobytes()[0] & 1))
    return {"rm": below, "rp": above, "rz": below if exact > 0 else above, "rn": nearest}[rounding]


@pytest.mark.parametrize("rounding", ["rn", "rz", "rm", "rp"])
@pytest.mark.parametrize(("name", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_arithmetic_rounds_the_exact_result_once(rounding, name, dtype):
    random = np.random.default_rng(1)
    columns = (random.normal(size=(3, 64)) * 2.0 ** random.integers(-30, 30, (3, 64))).astype(dtype)
    functions = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
    for opcode, function in {**functions, "fma": lambda a, b, c: a * b + c}.items():
        sources = columns if opcode == "fma" else columns[:2]
        bits, _ = apply(f"{opcode}.{rounding}.{name}", *sources)
        expected = [rounded(function(*map(Fraction, row)), rounding, dtype) for row in sources.T.tolist()]
        assert bits.astype(f"u{columns.itemsize}").view(dtype).tolist() == expected, opcode


def test_halves_convert_as_in_numpy():
    halves = np.arange(0, 0x7C00, 31, dtype=np.uint16).view(np.float16)
    widened = halves.astype(np.float32)
    assert (apply("cvt.f32.f16", halves)[0] == widened.view(np.uint32)).all()
    ties = (widened + np.nextafter(halves, np.float16(INF))) / 2
    assert (apply("cvt.rn.f16.f32", -ties)[0] == (-ties).astype(np.float16).view(np.uint16)).all()


def f32(value):
    return int(np.float32(value).view(np.uint32))


def f64(value):
    return int(np.float64(value).view(np.uint64))


@pytest.mark.parametrize(
    ("opcode", "sources", "expected"),
    [
        ("add.f32", [f32(INF), f32(-INF)], 0x7FFFFFFF),
        ("add.f64", [f64(INF), f64(-INF)], 0xFFF8000000000000),
        ("mul.f64", [0x7FF8000000000005, 0x7FF0000000000001], 0x7FF8000000000001),
        ("div.rn.f64", [0x7FF8000000000005, 0x7FF0000000000001], 0x7FF8000000000005),
        ("add.rm.f32", [f32(1), f32(-1)], f32(-0.0)),
        ("mul.rz.f32", [f32(1e30), f32(1e30)], 0x7F7FFFFF),
        ("add.sat.f32", [f32(NAN), f32(1)], 0),
        ("mul.f32", [0x00800000, 0x3F7FFFFF], 0x00800000),
        ("mul.ftz.f32", [0x00800000, 0x3F7FFFFF], 0),
        ("mul.ftz.f32", [0x00800001, 0x3F7FFFFE], 0x00800000),
        ("fma.rn.bf16", [0x3F88, 0x3F88, 0x0001], 0x3F91),  # the tiny addend breaks a tie
        ("fma.rn.relu.f16x2", [0x4000C000, 0x40004000, 0x3C003C00], 0x45000000),
        ("add.rn.f32x2", [f32(1) << 32 | f32(2), f32(3) << 32 | f32(4)], f32(4) << 32 | f32(6)),
        ("add.rn.f32.f16", [0x3C00, f32(0.25)], f32(1.25)),
        ("min.f32", [f32(0), f32(-0.0)], f32(-0.0)),
        ("max.f32", [f32(NAN), f32(-3)], f32(-3)),
        ("max.NaN.f32", [f32(NAN), f32(-3)], 0x7FFFFFFF),
        ("max.xorsign.abs.f32", [f32(2), f32(-3)], f32(-3)),
        ("min.abs.f32", [f32(-4), f32(3), f32(-2)], f32(2)),
        ("copysign.f32", [f32(-1), f32(5)], f32(-5)),
        ("testp.normal.f32", [0], 1),
        ("setp.ne.f32", [f32(NAN), 0], 0),
        ("setp.neu.f32", [f32(NAN), 0], 1),
        ("setp.eq.ftz.f32", [1, 0], 1),
        ("set.gt.u32.f16x2", [0x40000000, 0x3C003C00], 0xFFFF0000),
        ("cvt.rzi.s32.f32", [f32(3e9)], 0x7FFFFFFF),
        ("cvt.rzi.u32.f32", [f32(-5)], 0),
        ("cvt.rzi.s32.f32", [f32(NAN)], 0),
        ("cvt.rzi.u32.f64", [f64(NAN)], 0x80000000),
        ("cvt.rmi.s64.f64", [f64(-0.5)], 2**64 - 1),
        ("cvt.rni.f32.f32", [f32(2.5)], f32(2)),
        ("cvt.rz.f64.u64", [2**64 - 1], f64(2**64 - 2048)),
        ("cvt.rp.f32.s64", [2**60 + 1], f32(2**60) + 1),
        ("cvt.rn.f32.f64", [0xFFF8000000000005], 0xFFC00000),
        ("cvt.rn.satfinite.f16.f32", [f32(INF)], 0x7BFF),
        ("cvt.rn.bf16x2.f32", [f32(1), f32(-2)], 0x3F80C000),
        ("cvt.rna.tf32.f32", [0x3F801000], 0x3F802000),
        ("cvt.rn.satfinite.e4m3x2.f32", [f32(1e6), f32(NAN)], 0x7E7F),
        ("cvt.rn.f16x2.e5m2x2", [0x7C3C], 0x7C003C00),
        ("cvt.rn.satfinite.e2m1x2.f32", [f32(-100), f32(2.5)], 0xF4),
        ("cvt.rp.satfinite.ue8m0x2.f32", [f32(3), f32(1)], 0x817F),
        ("rcp.approx.ftz.f64", [f64(3)], 0x3FD5555500000000),
    ],
)
def test_edge(opcode, sources, expected):
    assert hex(apply(opcode, *map(np.uint64, sources))[0][0]) == hex(expected)


def test_rare_lanes_and_idle_lanes_leave_the_others_alone():
    code = "mov.b64 %d, %a; setp.ne.u32 %active, %t, 2; @%active add.ftz.f32 %d, %d, %d;"
    bits, _ = run(code, np.array([1, 1e-40, 5, NAN], np.float32))
    assert bits.tolist() == [f32(2), 0, f32(5), 0x7FFFFFFF]


@pytest.mark.parametrize(
    ("opcode", "function", "low", "high"),
    [
        ("ex2", np.exp2, -20, 120),
        ("lg2", np.log2, 0.01, 50),
        ("sin", np.sin, -3.2, 3.2),
        ("cos", np.cos, -3.2, 3.2),
        ("tanh", np.tanh, -120, 120),
        ("rsqrt", lambda x: x**-0.5, 0.01, 50),
    ],
)
def test_an_approximation_is_close_and_silent_in_its_range(opcode, function, low, high):
    operands = np.linspace(low, high, 500, dtype=np.float32)
    results, faults = singles(f"{opcode}.approx.f32", operands)
    assert results == pytest.approx(function(operands.astype(float)), rel=2e-7, abs=7e-7)
    assert not faults


@pytest.mark.parametrize(
    ("opcode", "sources", "result", "kind", "accurate"),
    [
        ("sin.approx.f32", [1e6], -0.471396655, "error", math.sin(1e6)),
        ("sin.approx.f32", [1e8], 0, "error", math.sin(1e8)),
        ("lg2.approx.f32", [1 + 2**-23], 2.7932e-7, "error", math.log2(1 + 2**-23)),
        ("div.approx.f32", [1e38, 1e38], 0, "error", 1),
        ("div.full.f32", [INF, INF], NAN, "nan", NAN),
        ("ex2.approx.ftz.f32", [130], INF, "infinity", 2.0**130),
        ("div.approx.ftz.f32", [0, 1e-40], NAN, "flush", 0),
        ("add.ftz.f32", [0, 2**-140], 0, "flush", 2**-140),
    ],
)
def test_a_result_gone_wrong_is_the_gpus_and_is_reported(opcode, sources, result, kind, accurate):
    (value,), (fault,) = singles(opcode, *sources)
    assert value == pytest.approx(result, rel=1e-4, abs=0, nan_ok=True)
    assert (fault.kind, list(fault.operands)) == (kind, np.array(sources, np.float32).tolist())
    assert fault.accurate == pytest.approx(accurate, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    ("opcode", "sources"),
    [
        ("div.full.f32", [1e38, 1e38]),
        ("div.approx.f32", [1, 1e38]),
        ("div.approx.f32", [NAN, 1]),
        ("ex2.approx.ftz.f32", [-200]),
        ("ex2.approx.f32", [INF]),
        ("lg2.approx.f32", [1]),
        ("sin.approx.f32", [1000]),
        ("add.ftz.f32", [1, 1e-40]),
    ],
)
def test_a_harmless_result_is_not_reported(opcode, sources):
    assert not singles(opcode, *sources)[1]


@pytest.mark.parametrize(("base", "exponent", "power"), [(-2, 3, -8), (0, 0, 1), (-2, 0.5, None), (0, 2, None)])
def test_a_fast_power_is_reported_where_an_accurate_one_is_a_number(base, exponent, power):
    code = "lg2.approx.f32 %log, %a; mul.f32 %product, %log, %b; ex2.approx.f32 %d, %product;"
    _, faults = run(code, np.float32(base), np.float32(exponent))
    expected = [] if power is None else [("nan", [base, exponent], power)]
    assert [(fault.kind, list(fault.operands), fault.accurate) for fault in faults] == expected
