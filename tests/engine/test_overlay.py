"""A check under an overlay behaves as if the files had been saved."""

import json
import os
from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.overlay import overlay
from tests.engine.project import let_files_settle, write

RULE = "uncoalesced-access"
PUT = "#pragma once\n__device__ inline void put(float* a, int i) {\n    a[i * STRIDE] = 1;\n}\n"
FILL = "__global__ void fill(float* a) { put(a, blockIdx.x * blockDim.x + threadIdx.x); }\n"


def places(path, contents=None):
    with overlay({name: text.encode() for name, text in (contents or {}).items()}):
        report = ptxlint.check(path, select=RULE, ptxas="off")
    assert not report.errors, report.errors
    return [(finding.path, finding.line) for finding in report.findings]


def test_a_header_is_found_however_it_is_included_and_the_cache_keeps_the_saved_result():
    os.mkdir(".git")
    write("include/put é.cuh", PUT.replace("STRIDE", "1"))
    write("include/detail/all.cuh", '#include "../put é.cuh"\n')
    write("src/computed.h", "")
    os.symlink("../include", "src/linked")
    includes = '#include <detail/all.cuh>\n#include "linked/put é.cuh"\n#define NAME "computed.h"\n#include NAME\n'
    write("src/k.cu", includes + FILL)
    command = {"directory": os.getcwd(), "file": "src/k.cu", "command": "nvcc -Iinclude -DSTRIDE=64 -c src/k.cu"}
    write("compile_commands.json", json.dumps([command]))
    let_files_settle()
    assert places("src/k.cu") == []
    [(path, line)] = places("include/put é.cuh", {"include/put é.cuh": "\n\n" + PUT})
    assert (os.path.realpath(path), line) == (os.path.realpath("include/put é.cuh"), 5)
    assert places("src/k.cu") == []
    assert "STRIDE" not in Path("include/put é.cuh").read_text()


def test_a_compile_error_names_the_real_file():
    write("k.cu", "")
    with overlay({"k.cu": b"\n\nnot C++"}):
        [error] = ptxlint.check("k.cu").errors
    assert error.message.startswith("k.cu:3: does not compile")


def test_a_header_that_is_read_as_saved_is_never_passed_off_as_checked():
    write("put.cuh", PUT.replace("STRIDE", "1"))
    write("k.cu", f'#include "{os.path.abspath("put.cuh")}"\n{FILL}')
    with overlay({"put.cuh": PUT.replace("STRIDE", "64").encode()}):
        [error] = ptxlint.check("k.cu").errors
    assert "can be checked only as saved" in error.message


def test_python_sees_the_overlay_in_the_file_and_in_its_imports():
    kernel = 'from numba import cuda\nfrom sizes import STRIDE\n@cuda.jit("void(float32[::1])")\ndef k(a):\n'
    write("k.py", kernel + "    pass\n")
    write("sizes.py", "STRIDE = 1\n")
    contents = {"k.py": kernel + "\n    a[cuda.grid(1) * STRIDE] = 1\n", "sizes.py": "STRIDE = 64\n"}
    assert places("k.py", contents) == [("k.py", 6)]


def test_python_sees_the_overlay_in_a_file_that_it_opens():
    write("k.cuh", "")
    write("k.py", 'import cupy\nfill = cupy.RawKernel(open("k.cuh").read(), "fill")\n')
    assert places("k.py", {"k.cuh": PUT.replace("STRIDE", "64") + FILL}) == [("k.cuh", 3)]


@pytest.mark.system
def test_opencl():
    write("k.cl", "")
    assert places("k.cl", {"k.cl": "\nkernel void k(global float* a) { a[get_global_id(0) * 64] = 1; }"}) == [
        ("k.cl", 2)
    ]
