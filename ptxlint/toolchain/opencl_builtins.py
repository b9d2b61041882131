"""The built-in functions of OpenCL C that libclc does not supply for NVPTX.

It leaves `native_*` as LLVM intrinsics, several of which clang cannot compile at all. Here they are the approximate
instructions that they stand for.
"""

_LOG2_E, _LOG2_10 = "1.44269504f", "3.32192809f"
_LN_2, _LOG10_2 = "0.693147181f", "0.301029996f"

_OF_ONE = {
    "exp2": "__nvvm_ex2_approx_f(__x)",
    "exp": f"__nvvm_ex2_approx_f(__x * {_LOG2_E})",
    "exp10": f"__nvvm_ex2_approx_f(__x * {_LOG2_10})",
    "log2": "__nvvm_lg2_approx_f(__x)",
    "log": f"__nvvm_lg2_approx_f(__x) * {_LN_2}",
    "log10": f"__nvvm_lg2_approx_f(__x) * {_LOG10_2}",
    "sin": "__nvvm_sin_approx_f(__x)",
    "cos": "__nvvm_cos_approx_f(__x)",
    "tan": "__nvvm_div_approx_f(__nvvm_sin_approx_f(__x), __nvvm_cos_approx_f(__x))",
    "sqrt": "__nvvm_sqrt_approx_f(__x)",
    "rsqrt": "__nvvm_rsqrt_approx_f(__x)",
    "recip": "__nvvm_div_approx_f(1.0f, __x)",
}
_OF_TWO = {
    "divide": "__nvvm_div_approx_f(__x, __y)",
    "powr": "__nvvm_ex2_approx_f(__y * __nvvm_lg2_approx_f(__x))",
}
# With `nodebug`, the instructions take the line of the user's call.
_HEAD = "static inline __attribute__((overloadable, always_inline, nodebug))"


def builtins_header() -> str:
    # libclc's get_global_id adds no offset, and a call to an unknown function might differ between lanes.
    lines = ["#define get_global_offset(dimension) ((size_t)0)"]
    for parameters, functions in ((["__x"], _OF_ONE), (["__x", "__y"], _OF_TWO)):
        for name, expression in functions.items():
            function = f"__ptxlint_native_{name}"
            for width in (1, 2, 3, 4, 8, 16):
                vector = "float" if width == 1 else f"float{width}"
                calls = (f"{function}({', '.join(f'{each}.s{i:x}' for each in parameters)})" for i in range(width))
                value = expression if width == 1 else f"({vector})({', '.join(calls)})"
                signature = ", ".join(f"{vector} {each}" for each in parameters)
                lines.append(f"{_HEAD} {vector} {function}({signature}) {{ return {value}; }}")
            lines.append(f"#define native_{name} {function}")
    return "\n".join(lines) + "\n"
