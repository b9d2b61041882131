import json
import os
import stat
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from ptxlint.cli.main import main
from tests.engine.project import COMMAND, FAULTY, RULE, SOUND, bare_ptx, build, command, write


def invoke(*arguments, **more):
    return CliRunner().invoke(main, arguments, prog_name="ptxlint", catch_exceptions=False, **more)


def check(*arguments, **more):
    return invoke("check", "--ptxas=off", "--jobs=1", *arguments, **more)


@pytest.fixture(autouse=True)
def _inputs(_in_an_empty_project):
    build("faulty.cuh", FAULTY)
    build("sound.cuh", SOUND)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("sound.cuh.ptx", 0),
        ("", 1),
        ("--fail-on error", 0),
        ("--min-severity error", 1),
        ("--exit-zero", 0),
        ("--ignore math,memory", 0),
        ("--select math --select memory", 1),
        ("--kernel ^other", 0),
        ("--block 1", 0),
        ("sound.cuh.ptx absent.ptx", 2),
        ("faulty.cuh.ptx absent.ptx --exit-zero", 2),
        ("sound.cuh.ptx absent.ptx --allow-unchecked", 0),
        ("faulty.cuh.ptx absent.ptx --allow-unchecked", 1),
    ],
)
def test_exit_status(arguments, status):
    result = check(*arguments.split())
    assert (result.exit_code, result.stderr) == (status, "")
    assert ("absent.ptx" in result.stdout) == ("absent.ptx" in arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--select bank-conflicts", "--select: unknown rule `bank-conflicts`; did you mean `bank-conflict`?"),
        ("--block 16x", "--block: '16x' is not a block shape"),
        ("--arch ampere", "write it as sm_80"),
        ("--kernel [", "not a regular expression"),
        ("--signature void(int32)", "names no kernel"),
        ("--jobs -1", "--jobs: expected a number"),
        ("--report out.sarif", "is not FORMAT:FILE"),
        ("--statistics --format sarif", "has no sarif form"),
        ("--baseline absent.json", "there is no baseline absent.json"),
        ("--config absent.toml", "cannot read the configuration"),
        ("--output .", "is a folder"),
        ("--output sound.cuh.ptx sound.cuh.ptx", "is an input"),
        ("--baseline b.json --report json:b.json", "is an input, the baseline"),
        ("--output r --report json:r", "another report"),
        ("--fromat json", "--format"),
    ],
)
def test_a_usage_error_checks_nothing(arguments, message):
    result = check(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_standard_input(jobs):
    done = command("check", "-", "sound.cuh.ptx", "--format=json", "--ptxas=off", "-j", jobs, input=bare_ptx("k"))
    assert [(found["input"], found["path"]) for found in json.loads(done.stdout)["findings"]] == [("-", "<stdin>")]


def test_paths_are_relative_and_inputs_stay_as_named(monkeypatch):
    named = os.path.abspath("faulty.cuh.ptx")
    (finding,) = json.loads(check(named, "--format=json").stdout)["findings"]
    assert (finding["input"], finding["path"]) == (named, "faulty.cuh")
    os.mkdir(".git")
    os.mkdir("sub")
    monkeypatch.chdir("sub")
    assert check(named, "--format=concise").stdout.startswith("../faulty.cuh:4:5")


def test_several_reports_in_one_run():
    write("out.json", "old").chmod(0o600)
    os.symlink("out.json", "link.json")
    result = check("--format=json", "--output=link.json", "--report=sarif:new/out.sarif", "--report=concise:-")
    assert (result.exit_code, result.stdout.startswith("faulty.cuh:4:5")) == (1, True)
    assert json.loads(Path("out.json").read_text())["findings"][0]["rule"] == RULE
    assert json.loads(Path("new/out.sarif").read_text())["runs"][0]["results"][0]["ruleId"] == RULE
    assert (os.path.islink("link.json"), stat.S_IMODE(os.stat("out.json").st_mode)) == (True, 0o600)


def test_a_report_that_cannot_be_written_costs_no_other():
    result = check("--output=sound.cuh/out.txt", "--report=json:out.json")
    assert (result.exit_code, "cannot write the report sound.cuh/out.txt" in result.stderr) == (2, True)
    assert len(json.loads(Path("out.json").read_text())["findings"]) == 1


def test_errors_reach_the_terminal_when_the_report_goes_elsewhere():
    result = check("absent.ptx", "--output=out.txt")
    assert (result.exit_code, result.stdout, "absent.ptx" in result.stderr) == (2, "", True)


def test_a_device_is_written_to_and_not_replaced():
    assert RULE in command("check", "--ptxas=off", "--output=/dev/stdout").stdout


def test_the_job_summary_is_added_for_the_github_format_alone():
    summary = write("summary.md", "earlier step\n")
    environment = {"GITHUB_STEP_SUMMARY": str(summary)}
    check(env=environment)
    assert summary.read_text() == "earlier step\n"
    assert check("--format=github", env=environment).stdout.startswith("::warning file=faulty.cuh,line=4,")
    assert summary.read_text().startswith("earlier step\n") and RULE in summary.read_text()


def test_statistics_shape_the_main_report_only():
    result = check("--statistics", "--report=sarif:out.sarif")
    assert result.stdout.split()[:1] == ["1"] and RULE in result.stdout and "faulty.cuh:4" not in result.stdout
    assert os.path.getsize("out.sarif")


def test_the_configuration_may_choose_the_format():
    write("ptxlint.toml", 'format = "json"\n')
    assert json.loads(check().stdout)["version"] == 1


def test_a_kernel_name_that_matches_nothing_is_pointed_out():
    output = check("--signature=scail=void(int32)", "--signature=scale=void(int32)").stdout
    assert ("no kernel is named `scail`" in output, "named `scale`" in output) == (True, False)
    assert "no kernel's name matches `scail`" in check("--kernel=scail").stdout


def test_a_table_for_a_kernel_that_the_whole_project_lacks_is_pointed_out():
    write("ptxlint.toml", "kernels.scail.block = 64\nkernels.scale.block = 64\n")
    output = check().stdout
    assert ("[kernels.scail]: no kernel is named" in output, "[kernels.scale]" in output) == (True, False)
    assert "scail" not in check(*map(str, Path().rglob("*.ptx"))).stdout


def test_an_output_file_that_is_named_for_another_format_gets_a_hint():
    assert "add --format html" in check("-o", "report.html").stderr
    assert not check("-o", "report.html", "--format", "html").stderr


def test_part_of_a_rules_name_suggests_the_rules():
    assert "did you mean `global-race` or `shared-race`?" in check("--select", "race").stderr


@pytest.mark.parametrize(
    ("flags", "environment", "colored"),
    [
        ([], {}, False),
        ([], {"FORCE_COLOR": "1"}, True),
        ([], {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
        ([], {"FORCE_COLOR": "1", "NO_COLOR": ""}, True),
        (["--color=always"], {"NO_COLOR": "1"}, True),
        (["--color=never"], {"FORCE_COLOR": "1"}, False),
        (["--format=json"], {"FORCE_COLOR": "1"}, False),
    ],
)
def test_colour(flags, environment, colored):
    assert ("\x1b[" in check(*flags, env=environment).stdout) == colored


@pytest.mark.parametrize("environment", [{"PYTHONIOENCODING": "latin-1"}, {"LC_ALL": "C"}], ids=str)
def test_a_terminal_without_unicode_gets_ascii(environment):
    output = command("check", "--ptxas=off", build("café.cuh", FAULTY), env=environment).stdout
    assert RULE in output and output.isascii()


def test_a_closed_pipe_ends_quietly_with_the_checks_own_status():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "check", "--ptxas=off"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_bug_gives_what_a_report_needs_and_no_traceback(monkeypatch):
    monkeypatch.setattr("ptxlint.engine.pipeline.finish", lambda *_: 1 / 0)
    result = check()
    assert (result.exit_code, "internal error, ZeroDivisionError" in result.stderr) == (2, True)


def test_a_small_check_imports_nothing_heavy():
    done = command("check", "sound.cuh.ptx", "--ptxas=off", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "multiprocessing", "elftools", "zstandard", "pygments", "pathspec", "tomllib"}


@pytest.mark.parametrize(("arguments", "status"), [("k.ptx >&-", 2), ("- <&-", 2), ("k.ptx -o out >&- 2>&- <&-", 1)])
def test_a_closed_stream_is_no_internal_error(arguments, status):
    write("k.ptx", bare_ptx("k"))
    script = f'"$@" check --ptxas off {arguments}'
    result = subprocess.run(["sh", "-c", script, "sh", *COMMAND], capture_output=True, text=True)
    assert result.returncode == status
    assert ("Bad file descriptor" in result.stdout + result.stderr) == (status == 2)
