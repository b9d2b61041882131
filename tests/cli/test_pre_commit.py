"""The hooks under the real pre-commit, which installs each one's toolchain from a package index."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.project import RULE, bare_ptx, command, write

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
HEADER = "__device__ inline void put(float* a, int i) {\n    a[i * 32] = 1;\n}\n"
CUDA = '#include "put.cuh"\n__global__ void fill(float* a) {\n    put(a, threadIdx.x);\n}\n'
NUMBA = "from numba import cuda\n\n\n@cuda.jit\ndef fill(a, b):\n    i = cuda.grid(1)\n    a[i * 32] = 1\n"
STRING = (
    'import cupy\ncupy.RawKernel("""\n__global__ void fill(float* a) {\n    a[threadIdx.x * 32] = 1;\n}""", "fill")\n'
)


def notebook(code):
    return json.dumps({"cells": [{"cell_type": "code", "source": code}], "nbformat": 4})


def shell(script, **more):
    return subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **more)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the work tree as it stands, and an environment with no CUDA toolkit and no Numba in sight."""
    folder = tmp_path_factory.mktemp("hooks")
    shutil.copytree(
        ROOT / "ptxlint", folder / "checkout" / "ptxlint", ignore=shutil.ignore_patterns("__pycache__", "*.so")
    )
    for name in ("pyproject.toml", "setup.py", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder / "checkout")
    for name in ("pre-commit", "ptxlint"):
        write(folder / "bin" / name, f'#!/bin/sh\nexec {sys.executable} -m {name.replace("-", "_")} "$@"\n').chmod(
            0o755
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PRE_COMMIT_HOME", str(folder / "home"))
        patch.setenv("PATH", f"{folder / 'bin'}:/usr/bin:/bin")
        for name in ("CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"):
            patch.delenv(name, raising=False)
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
        made = shell("git init -q; git add .; git commit -qm hooks; git rev-parse HEAD", cwd=folder / "checkout")
        assert made.returncode == 0, made.stdout
        yield str(folder / "checkout"), made.stdout.split()[-1]
    shutil.rmtree(folder)


def documented(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "pre-commit.md").read_text(), re.DOTALL)


def add_hooks(checkout, more=""):
    path, revision = checkout
    configuration = documented("yaml")[0].replace("/path/to/ptxlint", path).replace("COMMIT", revision)
    write(".pre-commit-config.yaml", configuration + more)
    assert shell("git init -q\n" + documented("sh")[0]).returncode == 0


def commit():
    return shell("git add .; git commit -m change")


@pytest.mark.parametrize(
    ("path", "faulty", "fixed", "place"),
    [
        ("k.ptx", bare_ptx("k"), bare_ptx("k", stride=4), "k.ptx:12"),
        ("put.cuh", HEADER, HEADER.replace("i * 32", "i + 32"), "put.cuh:2"),
        ("k.py", NUMBA, NUMBA.replace("i * 32", "i"), "k.py:7"),
        ("k.py", STRING, STRING.replace("* 32", "+ 32"), "k.py:4"),
        ("k.ipynb", notebook(NUMBA), notebook(NUMBA.replace("i * 32", "i")), "k.ipynb:cell 1:7"),
    ],
    ids=["ptxlint", "ptxlint-cuda", "ptxlint-numba", "string", "notebook"],
)
def test_each_hook_blocks_a_fault_and_passes_its_fix(checkout, path, faulty, fixed, place):
    add_hooks(checkout, "      - id: ptxlint\n")
    write("k.cu", CUDA)
    write("put.cuh", HEADER.replace("i * 32", "i"))
    write("plain.py", "import a_package_that_is_absent\n")
    assert (done := commit()).returncode == 0, done.stdout
    write(path, faulty)
    done = commit()
    assert (done.returncode, done.stdout.count("Failed"), done.stdout.count(f"warning[{RULE}]")) == (1, 1, 1), (
        done.stdout
    )
    assert place in done.stdout
    write(path, fixed)
    assert (done := commit()).returncode == 0, done.stdout


def test_a_hook_that_lacks_a_package_says_how_to_add_it(checkout):
    add_hooks(checkout)
    write("k.py", "from our_sizes import STEP\n" + NUMBA.replace("32", "STEP"))
    done = commit()
    assert (done.returncode, "our_sizes" in done.stdout, "additional_dependencies" in done.stdout) == (1, True, True)


def test_a_team_that_follows_the_docs_sees_only_the_fault_that_it_adds(checkout):
    write("src/put.cuh", HEADER)
    write("src/k.cu", CUDA)
    write("app/k.py", NUMBA)
    assert shell("git init -q; git add .; git commit -qm old").returncode == 0
    add_hooks(checkout)
    assert (done := shell(documented("sh")[1])).returncode == 0, done.stdout

    write("src/put.cuh", "#pragma once\n\n" + HEADER)
    write("app/k.py", '"""Moved down."""\n' + NUMBA)
    assert (done := commit()).returncode == 0, done.stdout

    write("app/k.py", '"""Moved down."""\n' + NUMBA + "    b[i * 64] = 2\n")
    done = commit()
    assert (done.returncode, done.stdout.count("warning["), "app/k.py:9:1" in done.stdout) == (1, 1, True), done.stdout

    done = command("check", "--format=github", "--report=sarif:ptxlint.sarif")
    assert re.findall(r"^::\w+ file=(.*?),line=(\d+)", done.stdout, re.MULTILINE) == [("app/k.py", "9")]
    (result,) = json.loads(Path("ptxlint.sarif").read_text())["runs"][0]["results"]
    location = result["locations"][0]["physicalLocation"]
    assert (location["artifactLocation"]["uri"], location["region"]["startLine"]) == ("app/k.py", 9)


def test_a_missing_library_header_is_fixed_by_what_the_hook_says(checkout):
    add_hooks(checkout)
    write("put.h", "#include <curand_kernel.h>\n" + HEADER.replace("i * 32", "i"))
    write("k.cu", CUDA.replace("put.cuh", "put.h"))
    (advice,) = re.findall(r"`(additional_dependencies: .*?)`", commit().stdout)
    hooks = Path(".pre-commit-config.yaml")
    hooks.write_text(hooks.read_text().replace("ptxlint-cuda\n", f"ptxlint-cuda\n        {advice}\n"))
    assert (done := commit()).returncode == 0, done.stdout
    write("put.h", "#include <curand_kernel.h>\n" + HEADER)
    assert "put.h:3" in commit().stdout
