"""Builds the C++ libraries. None includes `Python.h`, so one wheel serves every Python."""

import functools
import os
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

EXECUTOR = Path("ptxlint/execute")
RUNTIME = Path("ptxlint/runtime")
DEVICE = [RUNTIME / "native", RUNTIME / "driver"]
# A product must not be fused with a sum unless the PTX says so.
FLAGS = ["-std=c++17", "-O2", "-ftree-vectorize", "-fPIC", "-ffp-contract=off", "-fno-math-errno"]
FLAGS += ["-fno-semantic-interposition", "-fvisibility-inlines-hidden", f"-I{EXECUTOR / 'native'}"]
FLAGS += [f"-I{RUNTIME / 'native'}"]
AS_DRIVER = "-Wl,-soname,libcuda.so.1"
WITH_EXECUTOR = ["-lexecutor", "-Wl,-rpath,$ORIGIN/../execute", "-pthread"]
WITH_RUNTIME = ["-lruntime", "-ldl", "-Wl,-rpath,$ORIGIN", *WITH_EXECUTOR]
# These do little work, and build in half the time without optimisation.
QUICK_TO_BUILD = ["-O0"]
# The loader's auditor goes into programs that have no sanitizer.
BARE = ["-fno-sanitize=all", "-fno-exceptions"]


def library(name: str, folders: Sequence[Path], *link_flags: str, flags: Sequence[str] = ()) -> Extension:
    def files(pattern: str) -> list[str]:
        return sorted(str(file) for folder in folders for file in folder.rglob(pattern))

    headers = files("*.h") + files("*.inc")
    return Extension(
        name, files("*.cpp"), depends=headers, extra_compile_args=[*flags], extra_link_args=[*flags, *link_flags]
    )


def cuda_runtime(major: int) -> Extension:
    """The releases share all but their own files in `versions`."""
    own = RUNTIME / "cudart" / "versions" / f"cuda{major}"
    naming = f"-Wl,-soname,libcudart.so.{major},--version-script,{own}.map"
    extension = library(
        f"ptxlint.runtime.libcudart{major}", [RUNTIME / "cudart"], naming, *WITH_RUNTIME, flags=QUICK_TO_BUILD
    )
    extension.sources = [source for source in extension.sources if Path(source).parent != own.parent] + [f"{own}.cpp"]
    extension.depends.append(f"{own}.map")
    return extension


class BuildLibraries(build_ext):
    def get_ext_filename(self, name: str) -> str:
        return os.path.join(*name.split(".")) + ".so"

    def build_extensions(self) -> None:
        compiled = functools.cache(self._compiled)
        for extension in self.extensions:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                objects = list(
                    pool.map(functools.partial(compiled, tuple(extension.extra_compile_args)), extension.sources)
                )
            target = Path(self.get_ext_fullpath(extension.name))
            target.parent.mkdir(parents=True, exist_ok=True)
            search = [f"-L{Path(self.build_lib, folder)}" for folder in (EXECUTOR, RUNTIME)]
            run_compiler("-shared", *objects, *search, *extension.extra_link_args, "-o", str(target))

    def _compiled(self, flags: Sequence[str], source: str) -> str:
        target = Path(self.build_temp, source).with_suffix(".o")
        target.parent.mkdir(parents=True, exist_ok=True)
        run_compiler(*flags, "-c", source, "-o", str(target))
        return str(target)


def run_compiler(*arguments: str) -> None:
    compiler, own_flags = (shlex.split(os.environ.get(*variable)) for variable in (("CXX", "c++"), ("CXXFLAGS", "")))
    try:
        subprocess.run([*compiler, *FLAGS, *own_flags, *arguments], check=True)
    except FileNotFoundError:
        raise SystemExit(f"ptxlint needs a C++17 compiler, and there is no `{compiler[0]}`: install g++") from None


class AnyPythonWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[
        library("ptxlint.execute.libexecutor", [EXECUTOR], "-Wl,-soname,libexecutor.so"),
        library("ptxlint.runtime.libruntime", DEVICE, "-Wl,-soname,libruntime.so", *WITH_EXECUTOR),
        library("ptxlint.runtime.libdriver", [RUNTIME / "libcuda"], AS_DRIVER),
        library("ptxlint.runtime.libnodriver", [RUNTIME / "no_driver"], AS_DRIVER, *WITH_RUNTIME, flags=QUICK_TO_BUILD),
        library("ptxlint.runtime.libredirect", [RUNTIME / "loader"], "-Wl,--as-needed", "-ldl", flags=BARE),
        cuda_runtime(12),
        cuda_runtime(13),
    ],
    cmdclass={"build_ext": BuildLibraries, "bdist_wheel": AnyPythonWheel},
)
