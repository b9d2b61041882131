"""The symbols and file names by which PTX shows the math libraries and the runtimes, whose code is not the user's."""

import re

_NUMBER_TYPES = re.compile(
    r"(?:^|/)(?:cuda_(?:fp|bf)\d+\.h(?:pp)?|cuComplex\.h)$|/(?:thrust/detail/complex|std/__complex)/"
)
_FILES = re.compile(
    rf"{_NUMBER_TYPES.pattern}|(?:^|/)curand_\w+\.h$|(?:^|/)numba/.*\b(?:numbers|c?mathimpl|cudaimpl|random|npyfuncs)\.py$"
)
_MATH_NAMES = (
    r"(?:a?(?:sin|cos|tan)h?|atan2|sincos|(?:sin|cos|sincos)pi|exp(?:2|10|m1)?|log(?:2|10|1p|b)?|ilogb|pow[nr]?|r?cbrt"
    r"|r?hypot|erfc?(?:inv|x)?|normcdf(?:inv)?|[lt]gamma|[jy][01n]|fmod|remainder|remquo|frexp|ldexp|modf|nextafter)f?"
)
_SYMBOLS = re.compile(rf"__(?:internal|nv|cuda|clc)_|_Z\d+__clc_|{_MATH_NAMES}$|_Z\d+{_MATH_NAMES}(?:[fdi]|P|Dv)\w*$")
_CALLED_NAMES = re.compile(rf"{_MATH_NAMES}|arc\w+|gamma|scalbl?nf?|r?norm[34]df?|cyl_bessel_i[01]f?|l{{0,2}}roundf?")
_TABLES = re.compile(
    r"__cudart_|precalc_xorwow|mrg32k3aM[12]|__cr_lgamma_table"
    r"|(?:PIBITS|ATAN_JBY256|CBRT(?:_\w+)?|(?:SINH|COSH)+|LN|(?:POW)?LOG(?:E|2|10|_INV|_F_INV)?|EXP)_TBL|TWO_TO_JBY64"
)
_RUNTIME = re.compile(
    r"vprintf|malloc|free|mem(?:cpy|set)|__assert_?fail|__cxa_\w+|__cuda\w+|cuda[A-Z]\w+|cnp\w+|_optix_\w+|NRT_\w+"
    r"|__numba_\w+|_Z(?:n[wa]m|d[la]Pvm?)|_Z\d+(?:get_\w+j|barrierj)"
)


def is_math_file(path: str) -> bool:
    """True for one of the toolkit's math headers, or a file of Numba's lowering."""
    return _FILES.search(path.replace("\\", "/")) is not None


def is_number_type_file(path: str) -> bool:
    """True for a header that defines the operators of halves or of complex numbers."""
    return _NUMBER_TYPES.search(path.replace("\\", "/")) is not None


def is_math_symbol(symbol: str) -> bool:
    return _SYMBOLS.match(symbol) is not None


def is_power_routine(symbol: str) -> bool:
    """True for the function that libdevice's `pow` of doubles calls."""
    return symbol.startswith("__internal_accurate_pow")


def is_math_function(name: str) -> bool:
    """True for the plain name of a math function whose inlined code may branch."""
    return _CALLED_NAMES.fullmatch(name) is not None


def is_math_table(symbol: str) -> bool:
    return _TABLES.match(symbol) is not None


def is_runtime_symbol(symbol: str) -> bool:
    """True for a function that the driver, the device runtime or a language's own runtime provides."""
    return _RUNTIME.fullmatch(symbol) is not None
