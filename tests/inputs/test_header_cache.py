"""After any edit to a project's headers, a cached run equals one with no cache."""

import os
import random
import sys

import pytest

from tests.engine.project import check, let_files_settle, places, ptx_of
from tests.inputs.loading import script, write

# The real preprocessor, given what nvcc would give it. The stride that it leaves picks one of two modules.
NVCC = """
while [ $# -gt 0 ]; do
  case $1 in -Xcompiler) flags=$(echo $2 | tr -d '"');; -o) out=$2;; *.cu) source=$1;; esac; shift
done
echo >> {0}/log
gcc -E -x c++ -nostdinc $flags $source -o $out || exit 1
if grep -q 'stride 32' $out; then cp {0}/32.ptx $out; else cp {0}/1.ptx $out; fi
"""
MAIN = """#include "detail/inner.h"
#if __has_include("tune.h")
#include "tune.h"
#endif
#define NAME "computed.h"
#include NAME
#include <lib/angle.h>
#include "guessed.h"
stride STRIDE
"""
FIXED = {"src/k.cu": MAIN, "src/detail/inner.h": '#include "quoted.h"\n'}
FIXED |= dict.fromkeys(("last/quoted.h", "last/computed.h", "last/lib/angle.h", "far/guessed.h"), "")
FOLDERS = ("src", "src/detail", "src/near", "first", "absent", "on_cpath")
NAMES = ("quoted.h", "tune.h", "computed.h", "lib/angle.h", "guessed.h")


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for nvcc is a shell script")
@pytest.mark.parametrize("seed", [0])
def test_a_cached_run_equals_a_fresh_one(project, tmp_path_factory, monkeypatch, seed):
    tools = tmp_path_factory.mktemp("tools")
    write(tools, {f"{n}.ptx": ptx_of(f"void k(\na[i * {n}] = 1", "src/k.cu") for n in (1, 32)})
    write(project, {**FIXED, "first/other.h": "", "on_cpath/other.h": ""})
    monkeypatch.setenv("PTXLINT_CACHE_DIR", str(tools / "cache"))
    monkeypatch.setenv("CPATH", f"{project}/on_cpath:{project}/last")
    options = {"nvcc": script(tools / "nvcc", NVCC.format(tools)), "nvcc_flags": ["-Iabsent,first"], "jobs": 1}
    headers = [f"{folder}/{name}" for folder in FOLDERS for name in NAMES]
    random.Random(seed).shuffle(headers)
    results = set()
    for header in headers[:20]:
        for edit in (lambda path: write(project, {path: "#define STRIDE 32\n"}), os.unlink):
            edit(header)
            let_files_settle()
            cached, fresh = (check("src/k.cu", cache=cache, **options) for cache in (True, False))
            assert (places(cached), cached.errors, cached.notices) == (places(fresh), fresh.errors, fresh.notices), (
                header
            )
            results.add(len(fresh.findings))
    compiles = (tools / "log").read_text()
    check("src/k.cu", cache=True, **options)
    assert (results, (tools / "log").read_text()) == ({0, 1}, compiles)
