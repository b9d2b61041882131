"""The functions of `native/c_api.cpp` and `driver/`, with their types. The library is loaded on first use."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import c_bool, c_char_p, c_int, c_int64, c_uint64, c_void_p

FOLDER = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "message": (c_char_p, []),
    "properties": (c_char_p, []),
    "allocate": (c_uint64, [c_uint64, c_int, c_char_p]),
    "adopt": (c_bool, [c_uint64, c_uint64, c_char_p]),
    "free": (c_bool, [c_uint64]),
    "live_bytes": (c_uint64, []),
    "bytes": (c_void_p, [c_uint64, c_uint64]),
    "write": (c_bool, [c_uint64, c_char_p, c_uint64]),
    "fill": (c_bool, [c_uint64, c_int, c_uint64]),
    "copy": (c_bool, [c_uint64, c_uint64, c_uint64, c_int, c_void_p, c_void_p, c_void_p]),
    "mark_written": (c_bool, [c_uint64, c_uint64, c_int, c_void_p, c_void_p]),
    "create_texture": (c_uint64, [c_char_p, c_char_p]),
    "destroy_texture": (c_bool, [c_uint64]),
    "load_ptx": (c_void_p, [c_void_p, c_int, c_char_p]),
    "find_variable": (c_int, [c_void_p, c_char_p, c_void_p]),
    "find_kernel": (c_void_p, [c_void_p, c_char_p]),
    "layout": (c_int, [c_void_p, c_void_p, c_void_p]),
    "attributes": (c_int, [c_void_p, c_void_p]),
    "opt_in_to_shared": (c_int, [c_void_p, c_int64]),
    "resident_blocks": (c_int, [c_void_p, c_int, c_uint64, c_void_p]),
    "launch": (c_int, [c_void_p, c_char_p, c_char_p, c_uint64, c_char_p, c_int, c_char_p, c_char_p, c_bool]),
    "ask": (c_int, [c_char_p, c_char_p]),
    "not_provided": (None, [c_char_p]),
    "problem": (None, [c_char_p, c_char_p, c_int]),
    "remark": (None, [c_char_p]),
    "set_driver_version": (None, [c_int]),
    "stand_for_cubin": (None, [c_void_p, c_char_p]),
    "set_launch_context": (None, [c_char_p, c_int, c_char_p, c_int64, c_int64]),
}


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(os.path.join(FOLDER, "libruntime.so"))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"ptxlint_{name}")
        function.restype = result
        function.argtypes = arguments
    return loaded
