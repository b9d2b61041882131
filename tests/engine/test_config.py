import os

import pytest

from ptxlint.core.errors import UsageError
from ptxlint.core.finding import Severity
from ptxlint.core.settings import StatedLaunch
from ptxlint.engine.config.files import Configuration
from tests.engine.project import FAULTY, RULE, bare_ptx, build, check, inputs, places, write


def settings(**flags):
    return Configuration(flags).for_folder()


def test_every_key_reaches_the_settings_with_paths_from_the_file(monkeypatch):
    root = os.getcwd()
    write(
        "pyproject.toml",
        """
        [tool.ptxlint]
        select = ["memory", "fp64-promotion"]
        ignore = "redundant-load"
        min-severity = "note"
        fail-on = "error"
        exit-zero = true
        allow-unchecked = true
        include-libraries = true
        block = [16, 16]
        arch = "sm_80"
        kernel = "^relax"
        nvcc-flags = ["-Iinclude", "-isystem", "third", "-DN=4", "--include-path=/abs"]
        nvcc = "tools/nvcc"
        python = "python3"
        compile-commands = "out"
        ptxas = "off"
        timeout = 20
        jobs = 3
        cache = false
        format = "concise"
        baseline = "ci/baseline.json"
        exclude = ["vendor/"]
        severity = { math = "error" }
        per-file-ignores = { "tests/*" = ["branch"] }
        kernels.relax = { block = 128, signature = ["void(float32[::1])", "void(float64[::1])"] }
        """,
    )
    os.mkdir("deep")
    monkeypatch.chdir("deep")
    got = settings()
    assert (got.select, got.ignore) == (("memory", "fp64-promotion"), ("redundant-load",))
    assert (got.min_severity, got.fail_on) == (Severity.NOTE, Severity.ERROR)
    assert (got.exit_zero, got.allow_unchecked, got.include_libraries, got.cache) == (True, True, True, False)
    assert (got.block, got.arch, got.kernel, got.ptxas) == ((16, 16, 1), "sm_80", "^relax", "off")
    assert got.nvcc_flags == (f"-I{root}/include", "-isystem", f"{root}/third", "-DN=4", "--include-path=/abs")
    assert (got.nvcc, got.python, got.compile_commands) == (f"{root}/tools/nvcc", "python3", f"{root}/out")
    assert (got.timeout, got.jobs, got.format, got.baseline) == (20, 3, "concise", f"{root}/ci/baseline.json")
    assert (got.exclude, got.config_folder) == (("vendor/",), root)
    assert (got.severities, got.path_ignores) == ((("math", Severity.ERROR),), (("tests/*", ("branch",)),))
    assert got.kernel_launches == (("relax", StatedLaunch((128, 1, 1))),)
    assert got.signatures == (("relax", "void(float32[::1])"), ("relax", "void(float64[::1])"))


def test_a_kernels_launch_can_be_stated():
    write(
        "ptxlint.toml",
        "[kernels.k]\nblock = 64\ngrid = [100, 2]\nshared-bytes = 0\narguments = {stride = 1, p = 0.5, on = true}\n",
    )
    stated = StatedLaunch((64, 1, 1), (100, 2, 1), 0, (("stride", 1), ("p", 0.5), ("on", 1)))
    assert settings().kernel_launches == (("k", stated),)
    assert settings(block=32).kernel_launches == (("k", stated._replace(block=None)),)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("grid = 0", "k: grid: 0 is not a grid shape"),
        ("block = [1, 1, 128]", "128 threads along z, and CUDA allows 64"),
        ("shared-bytes = '4k'", "k: shared-bytes: expected a number of bytes"),
        ("shared_bytes = 4", "did you mean `shared-bytes`"),
        ("arguments = {n = 'many'}", "k: arguments: n: expected a number"),
    ],
)
def test_a_faulty_launch_is_named(line, message):
    write("ptxlint.toml", f"[kernels.k]\n{line}\n")
    with pytest.raises(ValueError, match=message):
        settings()


def test_flags_win_and_lists_add_up():
    write(
        "ptxlint.toml",
        'arch = "sm_80"\nignore = ["math"]\nnvcc-flags = ["-DA"]\n'
        '[kernels]\nk = { block = 64, signature = "void(int32)" }\nm = { signature = "void(int8)" }\n',
    )
    got = settings(arch="86", ignore="sync", nvcc_flag=["-DB"], block="32x4", signature="k=void(int64)")
    assert (got.arch, got.ignore, got.nvcc_flags) == ("sm_86", ("math", "sync"), ("-DA", "-DB"))
    assert (got.block, got.kernel_launches) == ((32, 4, 1), (("k", StatedLaunch()),))
    assert got.signatures == (("m", "void(int8)"), ("k", "void(int64)"))
    assert settings(select="fp64-promotion").ignore == ()


def test_the_nearest_file_wins_unmerged():
    write("pyproject.toml", '[tool.ptxlint]\narch = "sm_75"\nblock = 64\n')
    write("own/ptxlint.toml", 'arch = "sm_80"\n')
    write("own/pyproject.toml", '[tool.ptxlint]\narch = "sm_86"\n')
    write("plain/pyproject.toml", '[project]\ndependencies = ["ptxlint"]\n')
    write("broken/pyproject.toml", "someone else's [ mistake")
    configuration = Configuration({})
    assert (configuration.for_file("own/k.cu").arch, configuration.for_file("own/k.cu").block) == ("sm_80", None)
    assert configuration.for_file("plain/k.cu").arch == configuration.for_file("broken/k.cu").arch == "sm_75"
    assert configuration.for_file("../elsewhere/k.ptx").arch == "sm_75"
    assert Configuration({"config": "own/pyproject.toml"}).for_file("plain/k.cu").arch == "sm_86"


def test_each_file_is_checked_under_its_own_configuration():
    write("a/k.ptx", bare_ptx("first"))
    write("b/k.ptx", bare_ptx("second"))
    write("a/ptxlint.toml", 'ignore = ["memory"]\n')
    report = check()
    assert [finding.input for finding in report.findings] == ["b/k.ptx"]
    assert (inputs(report), report.files, report.exit_code) == (["a/k.ptx", "b/k.ptx"], 2, 1)
    assert check("a/k.ptx").exit_code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('selct = ["math"]', "unknown key `selct`; did you mean `select`?"),
        ('min_severity = "note"', "did you mean `min-severity`?"),
        ('ignore = ["bank-conflicts"]', "ignore: unknown rule `bank-conflicts`; did you mean `bank-conflict`?"),
        ('[severity]\nsplit-acess = "note"', "did you mean `split-access`?"),
        ('[severity]\nmath = "warn"', "did you mean `warning`?"),
        ('[per-file-ignores]\n"*.cu" = ["memmory"]', "did you mean `memory`?"),
        ("[kernels.k]\nblocks = 3", "kernels: k: unknown key `blocks`; did you mean `block`?"),
        ("[kernels]\nk = 3", "kernels: k: expected a table"),
        ("block = [64, 64]", "4096 threads"),
        ("block = 0", "not a block shape"),
        ("block = true", "not a block shape"),
        ('jobs = "2"', "jobs: expected a number"),
        ("timeout = nan", "timeout: expected a number"),
        ('cache = "no"', "expected true or false"),
        ('kernel = "("', "not a regular expression"),
        ('arch = "hopper"', "not an architecture"),
        ('exclude = ["!"]', "written as in .gitignore"),
        ("exclude = [1]", "expected a string"),
        ("a = 1\nselect = [", "not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cure(text, message):
    write("ptxlint.toml", text)
    with pytest.raises(UsageError) as raised:
        settings()
    assert str(raised.value).startswith("ptxlint.toml")
    assert message in str(raised.value)


def test_a_named_file_must_exist_and_configure_ptxlint():
    with pytest.raises(UsageError, match=r"cannot read the configuration absent\.toml"):
        settings(config="absent.toml")
    write("pyproject.toml", "[project]\n")
    with pytest.raises(UsageError, match=r"has no \[tool\.ptxlint\] table"):
        settings(config="pyproject.toml")


@pytest.mark.parametrize(
    "saved",
    [
        b'\xef\xbb\xbfarch = "sm_80"\n',
        b'# windows\r\narch = "sm_80"\r\n',
        b'# caf\xe9\narch = "sm_80"',
        b'arch = "sm_80"\n\0',
        b'[tool.ptxlint]\narch = "sm_80"\n',
    ],
)
def test_a_file_as_people_save_it(saved):
    write("ptxlint.toml", saved)
    assert settings().arch == "sm_80"


def test_severity_by_rule_beats_severity_by_family():
    path = build("k.cu", FAULTY)
    write("ptxlint.toml", '[severity]\nmemory = "error"\n')
    assert [finding.severity for finding in check(path).findings] == ["error"]
    write("ptxlint.toml", f'[severity]\n{RULE} = "note"\nmemory = "error"\n')
    report = check(path, min_severity="warning")
    assert (report.findings, report.below_severity, report.exit_code) == ([], 1, 0)


def test_ignores_by_path_are_counted_as_suppressed():
    paths = [build("tests/k.cu", FAULTY), build("src/k.cu", FAULTY)]
    write("ptxlint.toml", '[per-file-ignores]\n"tests/*.cu" = ["memory"]\n"src/" = ["math"]\n')
    report = check(paths)
    assert (places(report), report.suppressed) == ([(RULE, "src/k.cu", 4)], 1)


def test_a_block_shape_by_kernel_reaches_the_analysis():
    write("k.ptx", bare_ptx("wide", "single"))
    write("ptxlint.toml", "block = 256\n[kernels.single]\nblock = 1\n")
    assert [finding.kernels for finding in check().findings] == [("wide",)]
