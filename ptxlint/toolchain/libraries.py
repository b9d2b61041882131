"""Separates a library's files from the user's, by where the toolchain found each and never by words in its path.

Where ptxlint ran the compiler, it knows the folders that the compiler searches by itself. Bare PTX and binaries give
only paths, so the folders above each are looked at for what an installed toolkit or library has. A path from another
machine is all that is known of its file; only then is it matched against the layouts that installers make.
"""

import os
import re
from collections.abc import Iterable

from ptxlint.core.paths import ancestors

# Files that, side by side, show their folder to be a library's. A vendored copy of CUB is still CUB.
_SIGNATURES = (
    ("cuda_runtime_api.h", "driver_types.h"),
    ("cub.cuh", "util_arch.cuh"),
    ("device_vector.h", "execution_policy.h"),
    ("std/version", "std/type_traits"),
    ("target", "detail/__target_macros"),
    ("cmath", "cstdlib"),
    ("stdio.h", "stdlib.h", "math.h"),
    ("opencl-c-base.h", "stddef.h"),
)
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_COMPILER_PACKAGES = re.compile(r"numba(?:_cuda\w*)?|llvmlite|nvidia|triton|warp|cupy")
_INSTALLED_LAYOUT = re.compile(
    rf"""/targets/[\w-]+/include/ | /lib/clang/\d | ^/usr/(?:include|lib)/ | /include/(?:cccl|crt|c\+\+)/
    | /(?:cuda(?:-[\d.]+)?|cuda_\w+|cu\d\d|CUDA/v[\d.]+)/(?:bin/\.\./)?include/
        (?=cu(?:da|Complex|rand)\w*\.h|mma\.h|math_\w+\.h|cuda/|nv/|cooperative_groups)
    | -packages/(?:{_COMPILER_PACKAGES.pattern})/
    | /(?=cub/(?:agent|block|detail|device|grid|iterator|thread|warp)/|cub/util_\w+\.cuh)
    | /(?=thrust/(?:detail|iterator|random|system)/|thrust/(?:complex|functional|pair|tuple)\.h|cuda/(?:std/|__\w+/))
    | /(?=(?:sm_\d\d_\w+|device_(?:atomic_|double_)?functions|(?:math|vector)_functions|cuda_(?:fp\d+|bf16))\.h(?:pp)?$)
    | /(?=(?:cmath|cstdlib|algorithm|<string>|<unknown>|__nv_nvrtc_builtin_header\.h)$)""",
    re.VERBOSE,
)


class Libraries:
    def __init__(self, own: str, system_folders: Iterable[str] = ()) -> None:
        """`own` is the file that is being checked, which is never a library's."""
        self._own = os.path.abspath(own)
        self.system_folders = tuple(system_folders)
        self._roots: dict[str, str | None] = {}

    def name_in_library(self, path: str) -> str | None:
        """The end of an absolute path, from its library's folder on; None for the user's own file."""
        if path == self._own:
            return None
        if not os.path.isfile(path):
            layout = _INSTALLED_LAYOUT.search(path := path.replace("\\", "/"))
            return path[layout.start() :] if layout else None
        folder = os.path.dirname(path)
        if folder not in self._roots:
            self._roots[folder] = next(filter(self._is_root, ancestors(folder)), None)
        root = self._roots[folder]
        return root and path[len(os.path.dirname(root)) :].replace("\\", "/")

    def is_own(self, path: str) -> bool:
        return self.name_in_library(path) is None

    def _is_root(self, folder: str) -> bool:
        parent, name = os.path.split(folder)
        if folder in self.system_folders:
            return True
        if os.path.basename(parent) in _PACKAGE_FOLDERS and _COMPILER_PACKAGES.fullmatch(name):
            return True
        return any(all(os.path.isfile(os.path.join(folder, each)) for each in files) for files in _SIGNATURES)
