"""The server as an editor meets it, through pytest-lsp."""

import asyncio
import os
import re
import signal
import subprocess
import sys

import pytest

from ptxlint.toolchain.find import find_tool
from tests.server.editor import PADDED, TRANSPOSE, Editor, codes, descendants, names_of, until

pytest.importorskip("pytest_lsp")
pytest_asyncio = pytest.importorskip("pytest_asyncio")
pytestmark = [pytest.mark.system, pytest.mark.asyncio]

HEADER = """\
__device__ inline float column(float* out)
{
    __shared__ float tile[32][32];
    tile[threadIdx.y][threadIdx.x] = out[threadIdx.y * 32 + threadIdx.x];
    __syncthreads();
    return tile[threadIdx.x][threadIdx.y];
}
"""
USER = """\
#include "tiles.cuh"
__global__ void NAME(float* in, float* out) { out[threadIdx.y * 32 + threadIdx.x] = column(in); }
"""
DEVICE_FUNCTION = """\
from numba import cuda

@cuda.jit(device=True)
def element(matrix, thread, k):
    return matrix[thread, k]
"""
NUMBA_KERNEL = """\
from numba import cuda, float32
from cells import element

@cuda.jit("void(float32[:, ::1], float32[::1])")
def total(matrix, sums):
    thread = cuda.grid(1)
    value = float32(0)
    for k in range(matrix.shape[1]):
        value += element(matrix, thread, k)
    sums[thread] = value
"""


@pytest_asyncio.fixture
async def editor(tmp_path):
    editor = Editor(tmp_path / "mes noyaux é#1")
    (editor.folder / ".git").mkdir(parents=True)
    yield editor
    await editor.stop()
    assert not [each.message for each in editor.client.messages if each.type == 1]


async def test_an_unsaved_buffer_has_diagnostics_hints_and_hover(editor):
    await editor.start()
    assert await editor.open("k é.cu", PADDED) == []
    assert (await editor.hints("k é.cu"))[7] == "4 sectors, no conflict"

    # CRLF, a form feed, and characters of one and two UTF-16 units before the places.
    text = ("// \f\n" + TRANSPOSE.replace("    flipped[", "/* é😀 */ flipped[")).replace("\n", "\r\n")
    (found,) = await editor.change("k é.cu", text)
    assert (found.code, found.source, found.severity) == ("bank-conflict", "ptxlint", 2)
    (site,) = found.related_information
    assert (found.range.start.line, site.location.uri) == (3, editor.uri("k é.cu"))
    start, end = site.location.range.start, site.location.range.end
    units = text.split("\r\n")[start.line].encode("utf-16-le")[2 * start.character : 2 * end.character]
    assert units.decode("utf-16-le") == "flipped[first + (warp + k) * 32 + lane] = tile[lane][warp + k]"
    assert (editor.folder / "k é.cu").read_text() == PADDED

    hints = await editor.hints("k é.cu")
    assert re.fullmatch(r"\d+ registers, 100% occupancy", hints[1])
    assert hints[8] == "4 sectors, 32-way conflict"
    for place in (found.range.start, start):
        hover = await editor.hover("k é.cu", place)
        assert "32-way bank conflict" in hover and "help:" in hover and "#### " in hover

    editor.close("k é.cu")
    await editor.shows("k é.cu", [])


async def test_a_buffer_that_does_not_compile_keeps_its_findings(editor):
    await editor.start()
    assert codes(await editor.open("k.cu", TRANSPOSE)) == [("bank-conflict", 2)]
    broken = "\n\n" + TRANSPOSE.replace("__syncthreads();", "__syncthreads(); one; two;")
    kept, failure = await editor.change("k.cu", broken)
    assert codes([kept, failure]) == [("bank-conflict", 4), ("not-checked", 7)]
    assert '"one" is undefined' in failure.message
    assert "32-way" in (await editor.hints("k.cu"))[9]
    assert await editor.change("k.cu", PADDED) == []
    assert not editor.client.messages


async def test_a_python_kernel_that_does_not_compile_has_one_diagnostic_until_it_is_mended(editor):
    mended = "from numba import cuda\n\n@cuda.jit\ndef fill(a, width):\n    a[cuda.grid(1)] = width\n"
    await editor.start()
    (found,) = await editor.open("k.py", mended.replace("= width", "= widht"))
    assert codes([found]) == [("does-not-compile", 4)]
    assert "`widht` is not defined" in found.message
    assert await editor.change("k.py", mended) == []


async def test_a_header_is_checked_through_its_users_and_refreshes_them(editor):
    editor.write("ptxlint.toml", "block = [32, 32]")
    editor.write("closed.cu", USER.replace("NAME", "second"))
    editor.write("tiles.cuh", HEADER)
    await editor.start()
    assert await editor.open("open.cu", USER.replace("NAME", "first")) == []
    await editor.shows("tiles.cuh", ["bank-conflict"])

    await editor.open("tiles.cuh", HEADER)
    await until(lambda: editor.uri("closed.cu") in str(editor.shown("tiles.cuh")))
    (found,) = editor.shown("tiles.cuh")
    calls = {each.location.uri for each in found.related_information if each.message == "called here"}
    assert calls == {editor.uri("open.cu"), editor.uri("closed.cu")}

    await editor.change("tiles.cuh", HEADER.replace("return", "retrun"))
    assert codes(await editor.shows("open.cu", ["not-checked"])) == [("not-checked", 0)]
    assert sorted(codes(editor.shown("tiles.cuh"))) == [("bank-conflict", 2), ("not-checked", 5)]
    editor.type("tiles.cuh", HEADER.replace("[32][32]", "[32][33]"))
    await editor.shows("tiles.cuh", [])
    await editor.shows("open.cu", [])

    editor.close("tiles.cuh")
    await editor.shows("tiles.cuh", ["bank-conflict"])
    editor.write("tiles.cuh", HEADER.replace("[32][32]", "[32][33]"))
    await editor.shows("tiles.cuh", [])


async def test_configuration_suppressions_and_baseline(editor):
    await editor.start()
    (found,) = await editor.open("k.cu", TRANSPOSE.replace("\n", "\r\n"))
    suppressed = editor.after("k.cu", (await editor.actions("k.cu", found))[-1])
    assert "{\r\n    // ptxlint: ignore[bank-conflict]\r\n    __shared__" in suppressed
    assert await editor.change("k.cu", suppressed) == []
    await editor.change("k.cu", TRANSPOSE)

    editor.write("ptxlint.toml", '[severity]\nbank-conflict = "error"')
    await until(lambda: editor.shown("k.cu")[0].severity == 1)
    editor.write("ptxlint.toml", 'selcet = ["memory"]')
    assert "selcet" in (await editor.shows("k.cu", ["bank-conflict", "not-checked"]))[1].message

    editor.write("ptxlint.toml", "")
    command = [sys.executable, "-m", "ptxlint", "check", "--write-baseline=old.json"]
    subprocess.run(command, cwd=editor.folder, check=True, capture_output=True)
    editor.write("ptxlint.toml", 'baseline = "old.json"\nexclude = ["vendor/"]')
    await editor.shows("k.cu", [])
    assert await editor.change("k.cu", "// moved\n\n" + TRANSPOSE) == []
    assert await editor.open("vendor/k.cu", "this does not compile") == []


@pytest.mark.parametrize("like", ["neovim", None])
async def test_a_fix_is_checked_and_applies_to_the_unsaved_text(editor, like):
    await editor.start(like=like)
    await editor.open("k.cu", "")
    text = ("\n" + TRANSPOSE.replace("tile[32][32]", "/* 😀 */ tile[32][32]")).replace("\n", "\r\n")
    (found,) = await editor.change("k.cu", text)
    fix, _ = await editor.actions("k.cu", found)
    assert fix.is_preferred and (fix.edit is None) == bool(like)
    fixed = editor.after("k.cu", await editor.client.code_action_resolve_async(fix))
    assert re.sub(r"tile\[32\]\[.*?\];", "tile[32][32];", fixed) == text != fixed
    assert await editor.change("k.cu", fixed) == []
    assert (editor.folder / "k.cu").read_text() == ""


async def test_an_edit_that_fails_its_check_is_withheld(editor):
    await editor.start()
    # In float32 the 1 is lost in the sum.
    body = "float t = a[threadIdx.x];\nwhile (steps--) t = (t + 1e9 + 1.0) - 1e9;\na[threadIdx.x] = t;"
    (found,) = await editor.open("k.cu", f"__global__ void count(float* a, int steps) {{\n{body}\n}}\n")
    fix, _ = await editor.actions("k.cu", found)
    assert editor.capabilities.code_action_provider.resolve_provider
    assert (await editor.client.code_action_resolve_async(fix)).edit is None
    assert "not applied" in (await until(lambda: editor.client.messages))[0].message


async def test_skipped_kernels_are_named_and_other_files_are_left_alone(editor):
    editor.write("select.py", "raise SystemExit(3)")
    await editor.start()
    (skipped,) = await editor.open("k.cu", f"#ifdef NEVER\n{TRANSPOSE}#endif\n")
    assert (skipped.code, skipped.range.start.line, skipped.severity) == ("skipped", 1, 4)
    assert await editor.open("tool.py", "open('ran', 'w')\ndef (") == []
    assert await editor.open("main.cpp", "#include <absent.h>") == []
    assert not (editor.folder / "ran").exists()


async def test_a_skipped_kernel_has_a_hint_and_is_an_error_under_strict(editor):
    editor.write("ptxlint.toml", "strict = true")
    await editor.start()
    (skipped,) = await editor.open("k.cu", f"#ifdef NEVER\n{TRANSPOSE}#endif\n")
    assert (skipped.code, skipped.severity) == ("skipped", 1)
    assert await editor.hints("k.cu") == {1: "skipped"}


async def test_a_header_names_the_users_that_it_was_not_checked_through(editor):
    for number in range(10):
        editor.write(f"user{number}.cu", '#include "one.cuh"\n' + ("broken" if number == 0 else ""))
    await editor.start()
    await editor.open("one.cuh", "__device__ inline int one() { return 1; }\n")
    too_far, failed = await editor.shows("one.cuh", ["skipped", "skipped"])
    assert too_far.message.startswith("not checked through user8.cu and user9.cu:")
    assert failed.message.startswith("not checked through user0.cu,")


async def test_a_call_that_one_user_skips_is_shown_though_another_never_makes_it(editor):
    editor.write("call.cuh", "__device__ inline float call(float (*f)()) { return f(); }\n")
    await editor.start()
    await editor.open("other.cu", f'#include "call.cuh"\n{PADDED}')
    await editor.open("k.cu", '#include "call.cuh"\n__global__ void k(float* a, float (*f)()) { *a = call(f); }\n')
    assert codes(await editor.shows("call.cuh", ["skipped"])) == [("skipped", 0)]


@pytest.mark.parametrize(
    ("name", "text", "expected"), [("k.cu", PADDED, 1), ("k.py", NUMBA_KERNEL, 1), ("tool.py", "print(1)", 0)]
)
async def test_a_kernel_in_a_file_that_was_never_saved_is_named(editor, name, text, expected):
    await editor.start()
    editor.write = lambda *_: None
    found = await editor.open(name, text)
    assert [each.message for each in found] == ["not checked until it has been saved"] * expected


def logging_nvcc(editor):
    """It hangs on a source that says so."""
    script = f"""#!/bin/bash
        echo >> "$0.log"
        for word; do [[ $word == *.cu ]] && grep -q HANG "$word" && exec sleep 600; done
        exec {find_tool("nvcc")} "$@"
    """
    (program := editor.folder.parent / "nvcc").write_text(script)
    program.chmod(0o755)
    return program


def process_named(editor, word):
    return next((pid for pid, command in descendants(editor.process.pid).items() if word in command), None)


async def test_typing_is_debounced_and_stale_work_is_cancelled(editor):
    nvcc = logging_nvcc(editor)
    await editor.start(f"--nvcc={nvcc}")
    await editor.open("k.cu", PADDED)
    worker = process_named(editor, "spawn_main")

    editor.type("k.cu", "// HANG\n" + PADDED)
    hanging = await until(lambda: process_named(editor, "sleep 600"))
    before = len(nvcc.with_suffix(".log").read_text())
    for count in range(20):
        editor.type("k.cu", "\n" * count + TRANSPOSE)
        await asyncio.sleep(0.01)
    assert codes(await editor.answer("k.cu")) == [("bank-conflict", 21)]
    assert len(nvcc.with_suffix(".log").read_text()) - before < 5
    assert hanging not in descendants(editor.process.pid)
    assert process_named(editor, "spawn_main") == worker
    assert [each.version for each in editor.published] == [1, 22]


async def test_the_server_outlives_its_worker_and_leaves_nothing_behind(editor):
    await editor.start(f"--nvcc={logging_nvcc(editor)}")
    await editor.open("k.cu", TRANSPOSE)
    editor.type("k.cu", TRANSPOSE + "// HANG")
    hanging = await until(lambda: process_named(editor, "sleep 600"))
    os.kill(process_named(editor, "spawn_main"), signal.SIGKILL)
    os.kill(hanging, signal.SIGKILL)
    kept, failure = await editor.answer("k.cu")
    assert kept.code == "bank-conflict" and "died (signal 9" in failure.message
    assert await editor.change("k.cu", PADDED) == []

    editor.type("k.cu", "// HANG")
    hanging = await until(lambda: process_named(editor, "sleep 600"))
    await editor.client.shutdown_session()
    assert await editor.process.wait() == 0
    await until(lambda: not os.path.exists(f"/proc/{hanging}"))


async def test_numba_stays_warm_through_edits_cancels_and_crashes(editor):
    editor.write("kernel.py", NUMBA_KERNEL)
    await editor.start()
    await editor.open("cells.py", DEVICE_FUNCTION)
    await editor.shows("cells.py", ["uncoalesced-access"])
    assert await editor.open("kernel.py", NUMBA_KERNEL) == []
    numba = process_named(editor, "numba.job")

    assert await editor.change("cells.py", DEVICE_FUNCTION.replace("[thread, k]", "[k, thread]")) is not None
    await editor.shows("cells.py", [])
    await until(lambda: not editor.shown("kernel.py"))

    def with_constant(expression):
        return f"import ctypes, os, time\nZERO = {expression}\n" + NUMBA_KERNEL.replace("float32(0)", "float32(ZERO)")

    # A check writes no file, so it shows that it has started by naming its process.
    editor.type("kernel.py", with_constant("ctypes.CDLL(None).prctl(15, b'sleeping') or time.sleep(600)"))
    await until(lambda: "sleeping" in names_of(descendants(editor.process.pid)))
    (failure,) = await editor.change("kernel.py", with_constant("os.abort()"))
    assert "SIGABRT" in failure.message
    assert codes(await editor.change("kernel.py", NUMBA_KERNEL.replace("for k in", "for k"))) == [("not-checked", 7)]
    assert await editor.change("kernel.py", with_constant("0")) == []
    assert "registers" in " ".join((await editor.hints("kernel.py")).values())
    assert process_named(editor, "numba.job") == numba
