import struct

from tests.rules.snippets import LOAD_INTEGER, POSITIVE, STORE, address, around, fires, loop, silent, when


def real(number):
    return f"0f{struct.pack('>f', number).hex()}"


def power(exponent="%x"):
    return f"lg2.approx.f32 %f2, %f1; mul.f32 %f2, %f2, {exponent}; ex2.approx.f32 %f1, %f2;"


def apply(operation, number):
    return f"{operation}.f32 %f1, %f1, {real(number)};"


SINE, LOGARITHM = "sin.approx.f32 %f1, %f1;", "lg2.approx.f32 %f1, %f1;"
EXPONENTIAL = apply("mul", 1.442695) + "ex2.approx.f32 %f1, %f1;"
LOGISTIC = f"add.f32 %f2, %f1, {real(1)}; div.rn.f32 %f1, %f1, %f2;"
SHARE = "ld.global.f32 %f5, [%rd1+4]; {} ex2.approx.f32 %f1, %f1; ex2.approx.f32 %f5, %f5;"
SHARE += "add.f32 %f6, %f1, %f5; div.rn.f32 %f1, %f1, %f6;"
UNIT, INDEX = "cvt.sat.f32.f32 %f1, %f1;", "cvt.rn.f32.s32 %f1, %i;"
WIDEN, NARROW = "cvt.f64.f32 %fd1, %f1;", "cvt.rn.f32.f64 %f1, %fd1;"
SCALE = "mul.f64 %fd1, %fd1, 0d3FB999999999999A;"
USE_REMAINDER = address(4, index="%r3") + "ld.global.f32 %f2, [%rd4]; add.f32 %f1, %f1, %f2;"
WIDE = "cvt.s64.s32 %rd5, %i; cvt.s64.s32 %rd6, %m;"

CASES = {
    "fast-pow-domain": {
        "minus one": fires("error", around(f"mov.f32 %f1, {real(-1)};", power())),
        "a difference": fires("warning", around("sub.f32 %f1, %f1, %x;", power(real(2)))),
        "a square, written as a sum": fires(
            "warning", around(apply("add", -0.5), LOGARITHM, "add.f32 %f1, %f1, %f1; ex2.approx.f32 %f1, %f1;")
        ),
        "a sine": fires("warning", around(SINE, power())),
        "a difference, a hundred products away": fires(
            "warning", around("sub.f32 %f1, %f1, %x;", "mul.f32 %f1, %f1, %x;" * 100, power(real(2)))
        ),
        "unknown": fires("note", around(power())),
        "data, cubed": fires("warning", around(power(real(3)))),
        "data, clamped and cubed": silent(around(apply("max", 0), power(real(3)))),
        "a square, cubed": silent(around("mul.f32 %f1, %f1, %f1;", power(real(3)))),
        "clamped": silent(around(apply("max", 1e-6), power())),
        "absolute": silent(around("abs.f32 %f1, %f1;", power())),
        "a sum of squares": silent(around("mul.f32 %f3, %x, %x; fma.rn.f32 %f1, %f1, %f1, %f3;", power())),
        "guarded": silent(around(when(POSITIVE, power()))),
        "a guarded difference": silent(around(when("setp.gt.f32 %p1, %f1, %x;", "sub.f32 %f1, %f1, %x;" + power()))),
        "a product of signs": silent(around(UNIT, "neg.f32 %f1, %f1;", apply("min.xorsign.abs", -5), power(real(0.5)))),
        "a gamma curve": silent(around(power(real(2.2)))),
    },
    "fast-trig-range": {
        "always large": fires("warning", around(UNIT, apply("add", 1e6), SINE)),
        "an index": fires("warning", around(INDEX, "mul.f32 %f1, %f1, %x;", SINE)),
        "unknown data": silent(around(SINE)),
        "bounded": silent(around(UNIT, apply("mul", 6.28), SINE)),
        "a share of a count": silent(around(INDEX, "cvt.rn.f32.s32 %f2, %n; div.rn.f32 %f1, %f1, %f2;", SINE)),
        "reduced": silent(around(INDEX, "cvt.rni.f32.f32 %f2, %f1; sub.f32 %f1, %f1, %f2;", SINE)),
    },
    "fast-div-range": {
        "a huge constant": fires("warning", around(f"div.approx.f32 %f1, %f1, {real(2e38)};")),
        "unknown": fires("note", around("div.approx.f32 %f1, %x, %f1;")),
        "a bounded divisor": silent(around(UNIT, "div.approx.f32 %f1, %x, %f1;")),
        "a small numerator": silent(around(f"div.approx.f32 %f1, {real(1)}, %f1;")),
        "a sigmoid's divisor": silent(around(EXPONENTIAL, apply("add", 1), "div.approx.f32 %f1, %x, %f1;")),
        "exact": silent(around("div.rn.f32 %f1, %x, %f1;")),
    },
    "fast-exp-overflow": {
        "logistic": fires("warning", around(EXPONENTIAL, LOGISTIC)),
        "softmax": fires("warning", around(SHARE.format(""))),
        "negated data": fires("warning", around(SHARE.format("neg.f32 %f1, %f1; neg.f32 %f5, %f5;"))),
        "of a cubic": fires(
            "warning", around("mul.f32 %f3, %f1, %f1; fma.rn.f32 %f1, %f3, %f1, %f1;", EXPONENTIAL, LOGISTIC)
        ),
        "divided only where small": silent(
            around(f"setp.lt.f32 %p1, %f1, {real(20)};", EXPONENTIAL, when("", LOGISTIC))
        ),
        "softplus": fires("warning", around(EXPONENTIAL, apply("add", 1), LOGARITHM)),
        "softplus in a tanh": silent(around(EXPONENTIAL, apply("add", 1), LOGARITHM, "tanh.approx.f32 %f1, %f1;")),
        "sigmoid": silent(around(EXPONENTIAL, apply("add", 1), "rcp.rn.f32 %f1, %f1;")),
        "clamped": silent(around(apply("min", 80), EXPONENTIAL, LOGISTIC)),
        "less a maximum from elsewhere": silent(around(SHARE.format("sub.f32 %f1, %f1, %x; sub.f32 %f5, %f5, %x;"))),
        "Gaussian weights": silent(
            around(SHARE.format("".join(f"mul.f32 {f}, {f}, {f}; mul.f32 {f}, {f}, %x;" for f in ("%f1", "%f5"))))
        ),
        "guarded": silent(around(when("setp.lt.f32 %p1, %f1, 0f00000000;", EXPONENTIAL + LOGISTIC))),
    },
    "fast-log-accuracy": {
        "small": fires("warning", around(UNIT, apply("mul", 1e-5), apply("add", 1), LOGARITHM)),
        "unknown": fires("note", around(apply("add", 1), LOGARITHM)),
        "no sum": silent(around(LOGARITHM)),
        "away from one": silent(around(apply("max", 0.5), apply("add", 1), LOGARITHM)),
        "a count": silent(around(LOAD_INTEGER, "cvt.rn.f32.u32 %f1, %r2;", apply("add", 1), LOGARITHM)),
    },
    "flush-to-zero": {
        "an epsilon": fires("warning", around(apply("add.ftz", 1e-40))),
        "kept": silent(around(apply("add", 1e-40))),
        "normal": silent(around(apply("add.ftz", 1.2e-38))),
        "zero": silent(around(apply("max.ftz", 0))),
    },
    "fp64-promotion": {
        "in a loop": fires("warning", around(loop(WIDEN + SCALE + NARROW))),
        "a root": fires("warning", around(WIDEN, "sqrt.rn.f64 %fd1, %fd1;", NARROW)),
        "one step": fires("note", around(WIDEN, SCALE, NARROW)),
        "stored as a double": silent(around(WIDEN, SCALE, "st.global.f64 [%b], %fd1;", NARROW)),
        "with a loaded double": silent(around(WIDEN, "ld.global.f64 %fd2, [%b]; mul.f64 %fd1, %fd1, %fd2;", NARROW)),
        "a declared sum": silent(
            around(
                "mov.f64 %fd1, 0d0000000000000000;", loop("cvt.f64.f32 %fd2, %f1; add.f64 %fd1, %fd1, %fd2;"), NARROW
            )
        ),
        "range reduction": silent(
            around(WIDEN, SCALE, "cvt.rni.f64.f64 %fd2, %fd1; sub.f64 %fd1, %fd1, %fd2;", NARROW)
        ),
        "no float data": silent(around("cvt.rn.f64.s32 %fd1, %i;", SCALE, NARROW)),
    },
    "slow-int-division": {
        "in a loop": fires("warning", around(loop("rem.s32 %r3, %r9, %m;" + USE_REMAINDER))),
        "64 bits": fires("note", around(WIDE, "div.s64 %rd7, %rd5, %rd6; cvt.u32.u64 %r3, %rd7;", USE_REMAINDER)),
        "once": silent(around("rem.s32 %r3, %i, %m;", USE_REMAINDER)),
        "by a constant": silent(around(loop("rem.s32 %r3, %r9, 7;" + USE_REMAINDER))),
        "a trip count": silent(
            around(
                WIDE, "div.s64 %rd7, %rd5, %rd6; cvt.u32.u64 %r3, %rd7;", loop(STORE, test="setp.lt.s32 %p9, %r9, %r3;")
            )
        ),
    },
}
