"""Bounds on what one input may cost, each well above what real libraries bring."""

MAX_PTX_BYTES = 256 << 20
"""One module, after decompression. CuPy's largest has 36 MB."""

MAX_FUNCTION_STATEMENTS = 500_000
"""xgboost's longest function has 109,420 lines."""

MAX_NESTING = 200
"""Of braces, of parentheses in a constant, and of loops."""

ANALYSIS_STEPS = 2_500_000
"""Values evaluated and blocks walked by one analysis of one kernel. A count, not a time, so that every run gives the
same answer. No kernel of NPP, cuSPARSE, nvCOMP or xgboost reaches it."""

MAX_MEMBER_BYTES = 2 << 30
"""One member of a wheel, or one cubin, after decompression. xgboost's library has under 300 MB."""

MAX_EXPANSION = 100
"""All that is decompressed from one binary may be this many times its size, plus twice MAX_PTX_BYTES."""

MAX_ARCHIVE_DEPTH = 4
"""Archives inside archives. A static library in a wheel is 2."""

MAX_CALL_DEPTH = 16
MAX_INLINED_STATEMENTS = 100_000
"""For one kernel. A call past either limit is not followed, and the report says so."""

MAX_NOTEBOOK_BYTES = 256 << 20
"""The whole file, which is mostly outputs. GitHub takes no file over 100 MB."""

MAX_NOTEBOOK_CODE = 4 << 20
MAX_NOTEBOOK_LINES = 100_000
"""The characters and lines of its code cells. A syntax tree takes some hundred times the size of its text."""
