"""Builds the C++ libraries. None includes `Python.h`, so one wheel serves every Python."""

import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

EXECUTOR = Path("ptxlint/execute")
RUNTIME = Path("ptxlint/runtime")
LIBCUDA = RUNTIME / "libcuda"
# A product must not be fused with a sum unless the PTX says so.
FLAGS = ["-std=c++17", "-O2", "-ftree-vectorize", "-fPIC", "-ffp-contract=off", "-fno-math-errno"]
FLAGS += ["-fno-semantic-interposition", "-fvisibility-inlines-hidden", f"-I{EXECUTOR / 'native'}"]
FLAGS += [f"-I{RUNTIME / 'native'}"]


def library(name: str, folder: Path, *link_flags: str) -> Extension:
    def files(pattern: str) -> list[str]:
        return sorted(str(file) for file in folder.rglob(pattern) if (file.parent == LIBCUDA) == (folder == LIBCUDA))

    return Extension(name, files("*.cpp"), depends=files("*.h") + files("*.map"), extra_link_args=list(link_flags))


class BuildLibraries(build_ext):
    def get_ext_filename(self, name: str) -> str:
        return os.path.join(*name.split(".")) + ".so"

    def build_extensions(self) -> None:
        for extension in self.extensions:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                objects = list(pool.map(self._compiled, extension.sources))
            target = Path(self.get_ext_fullpath(extension.name))
            target.parent.mkdir(parents=True, exist_ok=True)
            search = f"-L{Path(self.build_lib, EXECUTOR)}"
            run_compiler("-shared", *objects, search, *extension.extra_link_args, "-o", str(target))

    def _compiled(self, source: str) -> str:
        target = Path(self.build_temp, source).with_suffix(".o")
        target.parent.mkdir(parents=True, exist_ok=True)
        run_compiler("-c", source, "-o", str(target))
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
        library("ptxlint.execute.libexecutor", EXECUTOR, "-Wl,-soname,libexecutor.so"),
        library("ptxlint.runtime.libruntime", RUNTIME, "-lexecutor", "-Wl,-rpath,$ORIGIN/../execute", "-pthread"),
        library("ptxlint.runtime.libdriver", LIBCUDA, "-Wl,-soname,libcuda.so.1"),
    ],
    cmdclass={"build_ext": BuildLibraries, "bdist_wheel": AnyPythonWheel},
)
