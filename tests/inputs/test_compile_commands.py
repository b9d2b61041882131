"""What is taken from a compilation database. No compiler runs here."""

import json

import pytest

from ptxlint.core.settings import Settings
from ptxlint.inputs.cuda.build import plan_build
from ptxlint.inputs.load import toolchain_key
from ptxlint.toolchain.find import find_tool
from tests.inputs.loading import Loading, script, write


@pytest.fixture
def database(project):
    write(project, {"src/k.cu": ""})

    def make(command, path="build/compile_commands.json", file="../src/k.cu"):
        entries = [
            {"directory": str(project / "build"), "file": "../src/host.cpp", "command": "g++ -DHOST host.cpp"},
            {"directory": str(project / "build"), "file": file, "command": command},
        ]
        write(project, {path: json.dumps(entries)})

    return make


def plan(**settings):
    return plan_build("src/k.cu", Settings(**settings))


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("-I../inc -I /abs --include-path=rel", "-I{}/inc -I/abs -I{}/build/rel"),
        ("-isystem /a -isystem=/b -include cstdint", "-isystem=/a -isystem=/b -include=cstdint"),
        ("-DA -D B=1 --define-macro=C=2 -UD", "-DA -DB=1 -DC=2 -UD"),
        ("-std=c++20 --expt-relaxed-constexpr", "-std=c++20 --expt-relaxed-constexpr"),
        ("-use_fast_math --ftz=true -prec-div false", "-use_fast_math -ftz=true -prec-div=false"),
        ("-I/a,/b -DA=1,B -DL=1,2 '-DM=x\\,y' '-DF(a,b)=a'", "-I/a -I/b -DA=1 -DB -DL=1,2 -DM=x,y -DF(a,b)=a"),
        ("-Xcompiler -I/a,-DA=1.5 -Xcompiler '-isystem /b -ffast-math'", "-I/a -DA=1.5 -isystem=/b"),
        ("-dc -maxrregcount 40", "-rdc=true -maxrregcount=40"),
        ("-Xcompiler=-fPIC,-fopenmp -Xcompiler '-Wall -mavx2'", "-Xcompiler=-fopenmp -Xcompiler=-mavx2"),
        ("-c k.cu -o k.o -MD -MF k.d -Werror all-warnings --keep -ffast-math -Xcudafe -DNOT -ccbin /gone/g++", ""),
    ],
)
def test_only_what_decides_device_code_is_kept(project, database, written, kept):
    database(f"nvcc {written}")
    assert " ".join(plan().flags) == kept.replace("{}", str(project))


def test_a_clang_command_is_translated(database):
    database("clang++ -x cuda --cuda-gpu-arch=sm_80 -std=gnu++2a -ffast-math -DA=x,y -I/a,b")
    build = plan()
    assert (build.arch, build.fast_math_flag, build.nvcc) == ("sm_80", None, find_tool("nvcc"))
    assert build.flags[:3] == ("-std=c++20", "-DA=x,y", "-I/a,b")
    database("clang++ -x cuda -fgpu-flush-denormals-to-zero")
    assert (plan().flags[0], plan().fast_math_flag) == ("-ftz=true", "-fgpu-flush-denormals-to-zero")


def test_response_files_are_expanded(project, database):
    write(project, {"build/a.rsp": '\ufeff-I"../my inc"\r\n@b.rsp', "build/b.rsp": "-DB", "build/c.rsp": "-DC"})
    database("nvcc --options-file a.rsp -optf=c.rsp")
    assert plan().flags == (f"-I{project}/my inc", "-DB", "-DC")


@pytest.mark.parametrize(
    ("flags", "settings", "arch"),
    [
        ("", {}, "sm_90"),
        ("-arch=native", {}, "sm_90"),
        ("-arch sm_80", {}, "sm_80"),
        ("--generate-code=arch=compute_75,code=[sm_75] -gencode arch=compute_90a,code=sm_90a", {}, "sm_90a"),
        ("-arch=sm_80", {"nvcc_flags": ("-arch=compute_86",)}, "sm_86"),
        ("-arch=sm_80", {"nvcc_flags": ("-arch=sm_86",), "arch": "sm_100"}, "sm_100"),
    ],
)
def test_one_architecture_is_chosen(database, flags, settings, arch):
    database(f"nvcc {flags}")
    assert (plan(**settings).arch, plan(**settings).flags) == (arch, ())


def test_the_users_flags_override_the_builds(database):
    database("nvcc -I/build -std=c++14 -Xptxas -v,-O2")
    build = plan(nvcc_flags=("-std=c++20", "-I/mine", "-cl-fast-relaxed-math"))
    assert build.flags == ("-I/mine", "-I/build", "-std=c++14", "-std=c++20")
    assert build.ptxas_options == ("-O2",)


def test_the_compiler_is_the_option_then_the_databases_then_cuda_homes_then_paths(project, database, monkeypatch):
    option, built, home, on_path = (script(project / name / "bin" / "nvcc", "") for name in "abcd")
    monkeypatch.setenv("CUDA_HOME", str(project / "c"))
    monkeypatch.setenv("PATH", str(project / "d" / "bin"))
    database(f"ccache {built} -c k.cu")
    assert (plan(nvcc=option).nvcc, plan().nvcc) == (option, built)
    database("/gone/nvcc -c k.cu")
    assert (plan().nvcc, "/gone/nvcc, is not on this machine" in plan().remarks[0]) == (home, True)
    monkeypatch.setenv("CUDA_HOME", "")
    monkeypatch.setenv("CUDA_PATH", "")
    assert plan().nvcc == on_path


@pytest.mark.parametrize("folder", [".", "src", "build", "build/release", "cmake-build-debug", "out/build/x64"])
def test_the_usual_folders_are_searched(database, folder):
    database("nvcc -DFOUND", f"{folder}/compile_commands.json")
    assert plan().flags == ("-DFOUND",)


@pytest.mark.parametrize("named", ["elsewhere", "elsewhere/compile_commands.json"])
def test_a_named_database_wins(database, named):
    database("nvcc -DUSUAL")
    database("nvcc -DNAMED", "elsewhere/compile_commands.json")
    assert plan(compile_commands=named).flags == ("-DNAMED",)


def test_a_database_in_a_folder_that_anyone_may_write_is_ignored(project, database):
    database("nvcc -DPLANTED", "compile_commands.json")
    project.chmod(0o1777)
    assert "-DPLANTED" not in plan().flags


def test_a_file_outside_the_build_borrows_a_neighbours_flags(database):
    database("nvcc -DNEAR -G", file="../src/other.cu")
    assert plan().flags == ("-DNEAR",)
    assert plan().remarks == (
        "not in build/compile_commands.json, so it takes the flags of src/other.cu",
        "the build's -G is left out, so that the optimised code is checked",
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[\n{"file": ', "compile_commands.json:2: not valid JSON"),
        ("{}", "not a list"),
        ('[{"file": "k.cu"}]', "entry 1 needs"),
        ('[{"directory": ".", "file": "k.cu", "arguments": [1]}]', "entry 1 needs"),
        ('[{"directory": ".", "file": "k.cu", "command": "nvcc \'"}]', "cannot be split"),
        ('[{"directory": ".", "file": "k.cu", "command": "nvcc @gone.rsp"}]', "gone.rsp: this response file"),
        ('[{"directory": ".", "file": "k.cu", "command": "nvcc @loop.rsp"}]', "nested more than"),
    ],
)
def test_a_bad_database_is_named(project, content, cause):
    write(project, {"k.cu": "", "compile_commands.json": content, "loop.rsp": "@loop.rsp"})
    assert cause in Loading("k.cu").problem
    assert cause in toolchain_key("k.cu", Settings())


def test_the_key_follows_all_that_decides_a_compile(project, database, monkeypatch):
    nvcc = script(project / "bin" / "nvcc", "")
    changes = [
        lambda: None,
        lambda: (write(project, {"build/a.rsp": "-DA"}), database(f"{nvcc} @a.rsp")),
        lambda: write(project, {"build/a.rsp": "-DB"}),
        lambda: script(project / "bin" / "nvcc", "# another release"),
        lambda: monkeypatch.setenv("NVCC_APPEND_FLAGS", "--use_fast_math"),
        lambda: monkeypatch.setenv("CPATH", "/more"),
    ]
    keys = set()
    for change in changes:
        change()
        keys.add(toolchain_key("src/k.cu", Settings()))
    assert len(keys) == len(changes)
