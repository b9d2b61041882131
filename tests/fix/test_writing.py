"""A saved file keeps all but its contents, and a failure on the way loses nothing."""

import errno
import os
import signal
import struct
from pathlib import Path

import pytest

from ptxlint.core.saving import save
from ptxlint.engine.config.files import Configuration
from ptxlint.fix import apply
from tests.engine.project import write

OLD, NEW = b"old contents\n", b"the new and longer contents\n"
POWER = "__global__ void cube(float* a, float m) { a[threadIdx.x] = __powf(a[threadIdx.x] - m, m); }\n"
# Version 2, then the owner, user 1234, the group, the mask and others.
_ENTRIES = ((1, 6, -1), (2, 6, 1234), (4, 4, -1), (16, 6, -1), (32, 0, -1))
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in _ENTRIES)


@pytest.fixture(params=["one name", "two names"])
def names(request):
    Path("k.cu").write_bytes(OLD)
    if request.param == "two names":
        os.link("k.cu", "twin.cu")
    return sorted(os.listdir())


def folder():
    return {name: Path(name).read_bytes() for name in os.listdir()}


def attributes(path):
    status = os.stat(path)
    extended = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, extended


def set_or_skip(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError:
        pytest.skip(f"this file system has no {name}")


def fail(number):
    raise OSError(number, os.strerror(number))


@pytest.mark.parametrize("data", [NEW, b"short\n"])
def test_owner_mode_and_links_are_kept(names, data):
    os.chmod("k.cu", 0o751)
    if os.getuid() == 0:
        os.chown("k.cu", 1234, 4321)
    before = attributes("k.cu")
    save("k.cu", data)
    assert (folder(), attributes("k.cu")) == (dict.fromkeys(names, data), before)


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        ("k.cu", "user.origin", b"mine"),
        ("k.cu", "system.posix_acl_access", ACL),
        (".", "system.posix_acl_default", ACL),
    ],
)
def test_extended_attributes_are_neither_lost_nor_inherited(names, path, name, value):
    set_or_skip(path, name, value)
    before = attributes("k.cu")
    save("k.cu", NEW)
    assert attributes("k.cu") == before


@pytest.mark.parametrize(("call", "number"), [("chown", errno.EPERM), ("replace", errno.EBUSY)])
def test_a_file_that_no_new_one_can_stand_for_is_written_in_place(monkeypatch, call, number):
    Path("k.cu").write_bytes(OLD)
    inode = os.stat("k.cu").st_ino
    monkeypatch.setattr(os, call, lambda *_: fail(number))
    save("k.cu", NEW)
    assert (folder(), os.stat("k.cu").st_ino) == ({"k.cu": NEW}, inode)


def test_a_disk_that_fills_midway_leaves_the_old_contents(names, monkeypatch):
    pwrite = os.pwrite
    monkeypatch.setattr(
        os, "pwrite", lambda file, data, at: fail(errno.ENOSPC) if at else pwrite(file, data[: len(OLD)], at)
    )
    with pytest.raises(OSError, match="No space"):
        save("k.cu", NEW)
    assert folder() == dict.fromkeys(names, OLD)


def test_contents_that_cannot_be_put_back_are_kept_and_named(monkeypatch):
    Path("k.cu").write_bytes(OLD)
    os.link("k.cu", "twin.cu")
    inode, fsync = os.stat("k.cu").st_ino, os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: fail(errno.EIO) if os.fstat(file).st_ino == inode else fsync(file))
    with pytest.raises(OSError) as raised:
        save("k.cu", NEW)
    assert Path(raised.value.strerror.partition("its old contents are in ")[2]).read_bytes() == OLD


def test_ctrl_c_waits_until_the_file_is_whole(names, monkeypatch):
    pwrite = os.pwrite

    def interrupted(file, data, at):
        signal.raise_signal(signal.SIGINT)
        return pwrite(file, data[:8], at)

    monkeypatch.setattr(os, "pwrite", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            save("k.cu", NEW)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert folder() == dict.fromkeys(names, NEW)


def test_half_of_a_fix_is_put_back(monkeypatch):
    write(
        "k.cuh",
        "__global__ void k(float* a, int n) {\n"
        "    int r = blockIdx.x * blockDim.x + threadIdx.x, c = blockIdx.y * blockDim.y + threadIdx.y;\n"
        "    a[r * 4096 + c] += 1;\n}\n",
    )
    write("main.cu", '#include "k.cuh"\nvoid f(float* a) { k<<<dim3(128, 512), dim3(32, 8)>>>(a, 1); }\n')
    before = folder()
    session = apply.Session(["main.cu"], Configuration({"jobs": 1}))
    session.fix(unsafe=True)
    assert len(session.contents) == 2
    monkeypatch.setattr(apply, "save", lambda path, data: fail(errno.ENOSPC) if "main.cu" in path else save(path, data))
    session.write()
    assert (folder(), session.report.exit_code, session.report.applied) == (before, 2, [])


def test_stopping_before_the_last_fix_is_said(monkeypatch):
    write("k.cu", POWER + POWER.replace("cube", "other"))
    monkeypatch.setattr(apply, "_MOST_ROUNDS", 1)
    session = apply.Session(["k.cu"], Configuration({"jobs": 1}))
    session.fix(unsafe=False)
    assert session.report.exit_code == 2 and "run the command again" in session.report.errors[0].message
