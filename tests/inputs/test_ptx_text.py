import io
import os
import sys

import pytest

from ptxlint.core.settings import Settings
from ptxlint.inputs import ptx
from ptxlint.inputs.load import is_lintable
from tests.inputs import binaries
from tests.inputs.loading import Loading, write

CLEAN = b"// a comment\n" + binaries.module("k")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("k.ptx", CLEAN),
        ("k.ptx", CLEAN.replace(b"\n", b"\r\n")),
        ("k.ptx", CLEAN.replace(b"\n", b"\r")),
        ("k.ptx", b"\xef\xbb\xbf" + CLEAN),
        ("k.ptx", CLEAN + b"\0\0"),
        ("K.PTX", CLEAN),
        ("un é.ptx", CLEAN),
        ("k.o", CLEAN),
        ("k", b"\xef\xbb\xbf" + CLEAN),
    ],
)
def test_text_is_the_same_however_it_was_saved(project, name, content):
    write(project, {name: content})
    unit = Loading(name).unit
    assert (unit.input, unit.name, unit.text, unit.folder) == (name, name, CLEAN.decode(), ".")


def test_a_latin_1_comment_keeps_every_line(project):
    text = Loading(write(project, {"k.ptx": CLEAN.replace(b"a comment", b"caf\xe9")})).unit.text
    assert text.split("\n")[1:] == CLEAN.decode().split("\n")[1:]


@pytest.mark.parametrize("content", [CLEAN, binaries.host_object("k"), binaries.host_object("k") + bytes(1 << 17)])
def test_standard_input_may_be_text_or_a_binary(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    loading = Loading("-")
    assert (loading.kernels, loading.unit.input) == (["k"], "-")
    assert loading.unit.name.startswith("<stdin>")


def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, binaries.host_object("k"))
    os.close(writer)
    assert Loading(f"/dev/fd/{reader}").kernels == ["k"]
    os.close(reader)


@pytest.mark.parametrize("name", ["k.ptx", "k.cu", "k.cuh", "k.cl", "k.py", "k.so"])
def test_a_missing_file_is_named(project, name):
    assert Loading(name).problem == f"{name}: No such file or directory"


@pytest.mark.parametrize("content", [b"", b"# Notes\n", bytes(range(256))])
def test_other_files_are_refused(project, content):
    assert "not PTX, a CUDA binary or a wheel" in Loading(write(project, {"notes.txt": content})).problem


def test_text_past_the_size_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(ptx, "MAX_PTX_BYTES", 1 << 20)
    assert "limit of 1 MB" in Loading(write(project, {"k.ptx": CLEAN + b" " * (1 << 20)})).problem


def test_a_walk_takes_sources_and_ptx_but_no_header_or_binary():
    names = ["a.ptx", "b.CU", "c.cl", "d.cuh", "e.cpp", "f.so", "g.whl", "ptx"]
    assert [name for name in names if is_lintable(name, Settings())] == ["a.ptx", "b.CU", "c.cl"]
