import os
import subprocess

from ptxlint.engine.config.files import Configuration
from ptxlint.engine.discovery.walk import discover
from tests.engine.project import bare_ptx, check, inputs, write


def found(*paths):
    return list(discover(paths or ["."], Configuration({})).files)


def touch(*paths):
    for path in paths:
        write(path, "")


def test_a_walk_takes_kernel_sources_in_order():
    touch("b.cu", "a/z.ptx", "a/k.CU", "é ü.cl", "h.cuh", "lib.so", "notes.txt")
    write("plain.py", "import os\n")
    write("gpu.py", "from numba import cuda\n@cuda.jit\ndef k(a):\n    a[0] = 1\n")
    assert found() == ["a/k.CU", "a/z.ptx", "b.cu", "gpu.py", "é ü.cl"]
    assert found("./a/") == ["a/k.CU", "a/z.ptx"]
    assert found("lib.so", "h.cuh") == ["lib.so", "h.cuh"]


def test_environments_and_tool_folders_are_skipped_unless_named():
    touch("env/pyvenv.cfg", "env/k.cu", "conda/conda-meta/history", "conda/k.cu", ".git/k.cu", "k.cu")
    touch("out/CMakeFiles/3.28/CompilerIdCUDA/CMakeCUDACompilerId.cu", ".triton/k.ptx")
    assert found() == [".triton/k.ptx", "k.cu"]
    assert found("env") == ["env/k.cu"]


def test_gitignore_is_read_as_git_reads_it():
    subprocess.run(["git", "init", "-q"], check=True)
    write(".gitignore", "# built\r\nbuild/\r\n*.ptx\r\n!keep.ptx\r\n/top.cu\r\nsrc/**/gen_*.cu\r\n!\r\n./k.cu\r\n")
    write("src/.gitignore", "!own.ptx\nold/\n")
    write(".git/info/exclude", "mine.cu\n")
    touch("k.cu", "top.cu", "mine.cu", "a.ptx", "keep.ptx", "build/keep.ptx", "build/k.cu", "old/k.cu")
    touch("src/top.cu", "src/own.ptx", "src/b.ptx", "src/old/k.cu", "src/x/gen_a.cu", "src/x/mine.cu", "src/build.cu")
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True).split()
    by_git = sorted(path for path in listed if not path.endswith(".gitignore"))
    assert found() == by_git == ["k.cu", "keep.ptx", "old/k.cu", "src/build.cu", "src/own.ptx", "src/top.cu"]
    assert found("src") == [path for path in by_git if path.startswith("src/")]


def test_what_git_ignores_is_checked_when_named():
    touch(".git/HEAD", "build/a.ptx", "build/sub/b.ptx")
    write(".gitignore", "build/\n*.ptx\n")
    assert found() == []
    assert found("build") == ["build/a.ptx", "build/sub/b.ptx"]
    assert found("build/a.ptx") == ["build/a.ptx"]


def test_exclude_holds_for_named_files_and_says_so(monkeypatch):
    write("ptxlint.toml", 'exclude = ["./vendor", "*_gen.ptx"]\n')
    write("vendor/ptxlint.toml", "")
    for path in ("k.ptx", "src/a_gen.ptx", "vendor/v.ptx"):
        write(path, bare_ptx("k"))
    assert found() == ["k.ptx"]
    report = check(["vendor/v.ptx", os.path.abspath("src/a_gen.ptx")])
    assert (report.kernels, report.exit_code) == ([], 0)
    assert ["excludes" in notice.message for notice in report.notices] == [True, True]
    monkeypatch.chdir("src")
    assert found() == []


def test_a_file_is_checked_once_however_it_is_reached():
    touch("src/k.cu")
    os.symlink("src/k.cu", "alias.cu")
    assert found(".", "src", "./src/k.cu", os.path.abspath("src/k.cu")) == ["src/k.cu"]


def test_loops_dangling_links_and_pipes_do_not_stop_a_walk():
    write("z.ptx", bare_ptx("k"))
    os.symlink(".", "again")
    os.symlink("loop.ptx", "loop.ptx")
    os.symlink("gone", "dangling.ptx")
    os.mkfifo("pipe.ptx")
    os.mkfifo("pipe.py")
    report = check()
    assert inputs(report) == ["z.ptx"]
    assert ([error.input for error in report.errors], report.exit_code) == (["dangling.ptx", "loop.ptx"], 2)


def test_an_unreadable_folder_is_named_as_unchecked(monkeypatch):
    write("locked/k.ptx", bare_ptx("hidden"))
    write("open/k.ptx", bare_ptx("k"))
    scandir = os.scandir

    # Permissions do not stop root, as whom CI often runs.
    def refuse(path):
        if path == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    report = check()
    assert (inputs(report), report.exit_code) == (["open/k.ptx"], 2)
    assert [(error.input, "Permission denied" in error.message) for error in report.errors] == [("locked", True)]
