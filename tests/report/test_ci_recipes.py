"""action.yml and the jobs in docs/ci.md."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.report.reports import annotations

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
DOCS = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
WORKFLOW, GITLAB_JOB = re.findall(r"```yaml\n(.*?)```", DOCS, re.DOTALL)
SAMPLE = ROOT / "samples" / "fast-pow-domain"


def load(text):
    import yaml

    return yaml.safe_load(text)


@pytest.fixture
def action():
    return load((ROOT / "action.yml").read_text())


@pytest.fixture
def faulty_line(project):
    """Puts a faulty kernel's PTX and source in the project."""
    for name in ("bad.cu", "bad.cu.ptx"):
        shutil.copy(SAMPLE / name, project)
    lines = (project / "bad.cu").read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if "expect: fast-pow-domain" in line)


def actionlint(project, workflow):
    """With the action in the repository, actionlint checks the workflow's inputs against it."""
    (project / ".github" / "workflows").mkdir(parents=True, exist_ok=True)
    (project / ".github" / "workflows" / "ptxlint.yml").write_text(workflow.replace("OWNER/ptxlint@main", "./"))
    shutil.copy(ROOT / "action.yml", project)
    result = subprocess.run(["actionlint", "-oneline"], capture_output=True, text=True, check=False)
    return result.returncode, result.stdout + result.stderr


def test_the_documented_workflow_passes_actionlint(project):
    assert actionlint(project, WORKFLOW) == (0, "")
    assert 'input "sarrif" is not defined' in actionlint(project, WORKFLOW.replace(" sarif:", " sarrif:"))[1]


def test_no_input_is_spliced_into_a_script_and_each_is_documented(action):
    assert not any("${{" in step["run"] for step in action["runs"]["steps"])
    assert re.findall(r"^\| `([\w-]+)` \|", DOCS, re.MULTILINE) == list(action["inputs"])


def run_step(step, inputs, temporary):
    """As the runner does: the script in a file, and the inputs in its environment."""
    script = temporary / "step"
    script.write_text(step["run"])
    variables = {
        name: inputs[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", value)[1]] for name, value in step["env"].items()
    }
    variables |= {"RUNNER_TEMP": str(temporary), "GITHUB_ACTION_PATH": str(temporary / "action")}
    variables |= {"GITHUB_STEP_SUMMARY": str(temporary / "summary.md")}
    variables["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    shell = ["bash", "-eo", "pipefail"] if step["shell"] == "bash" else ["python"]
    return subprocess.run([*shell, script], env=os.environ | variables, capture_output=True, text=True, check=False)


def test_the_action_installs_ptxlint_and_annotates_a_fault(action, project, faulty_line):
    temporary = project.parent / "runner"
    shutil.copytree(ROOT / "ptxlint", temporary / "action" / "ptxlint")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, temporary / "action")
    (project / "bad.cu.ptx").rename(project / "-my $(touch ran).ptx")
    inputs = {name: spec["default"] for name, spec in action["inputs"].items()}
    inputs |= {"toolchain": "none", "paths": "'-my $(touch ran).ptx'\n", "args": "--select math --no-cache"}
    inputs |= {"sarif": "out; touch ran.sarif", "html": "out.html"}
    install, check = action["runs"]["steps"]

    assert run_step(install, inputs | {"toolchain": "numba]; touch ran"}, temporary).returncode == 2
    job = temporary / "the job's venv"
    venv.create(job)
    (next(job.glob("lib/*/site-packages")) / "only_in_the_job.py").touch()
    installed = run_step(install, inputs | {"python": str(job / "bin" / "python")}, temporary)
    assert installed.returncode == 0, installed.stderr
    subprocess.run([temporary / "ptxlint" / "bin" / "python", "-c", "import only_in_the_job"], check=True)
    checked = run_step(check, inputs, temporary)

    assert checked.returncode == 1, checked.stdout + checked.stderr
    _, properties, _ = annotations(checked.stdout)[0]
    assert (properties["file"], properties["line"]) == ("bad.cu", str(faulty_line))
    assert json.loads(Path(inputs["sarif"]).read_text())["runs"][0]["results"][0]["ruleId"] == "fast-pow-domain"
    assert "fast-pow-domain" in Path("out.html").read_text(encoding="utf-8")
    assert "fast-pow-domain" in (temporary / "summary.md").read_text(encoding="utf-8")
    assert not list(project.glob("ran*"))
    assert "cannot read the input `args`" in run_step(check, inputs | {"args": "'open"}, temporary).stdout


def test_the_documented_gitlab_job_writes_its_artifacts(project, faulty_line):
    job = load(GITLAB_JOB)["ptxlint"]
    command = [sys.executable, "-m", *shlex.split(job["script"][-1])]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 1
    [entry, *_] = json.loads(Path(job["artifacts"]["reports"]["codequality"]).read_text())
    assert entry["location"] == {"path": "bad.cu", "lines": {"begin": faulty_line}}
    assert all(Path(name).is_file() for name in job["artifacts"]["paths"])
