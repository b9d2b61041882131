"""The names that a `.pre-commit-config.yaml`, a workflow and an install command use. Other tests run the hooks."""

import re
import tomllib
from pathlib import Path

import pytest

import ptxlint

ROOT = Path(ptxlint.__file__).parents[1]


@pytest.mark.parametrize(
    ("hook", "files", "extra"),
    [("ptxlint", "a.ptx A.PTX", None), ("ptxlint-cuda", "a.cu a.cuh", "cuda"), ("ptxlint-numba", "a.py", "numba")],
)
def test_a_hook_keeps_its_id_and_its_files(hook, files, extra):
    entry = re.search(rf"^- id: {hook}\n((?:  .*\n)+)", (ROOT / ".pre-commit-hooks.yaml").read_text(), re.MULTILINE)[1]
    fields = dict(re.findall(r"(\w+): (.*)", entry))
    assert fields["entry"].startswith("ptxlint check")
    assert all(re.search(fields["files"], name) for name in files.split())
    assert extra is None or f".[{extra}]" in fields["additional_dependencies"]


def test_the_action_keeps_its_inputs_and_requires_no_new_one():
    inputs = (ROOT / "action.yml").read_text().partition("\ninputs:\n")[2].partition("\nruns:")[0]
    defaults = dict(re.findall(r"^  ([\w-]+):\n(?:    .*\n)*?    default: (.*)", inputs, re.MULTILINE))
    released = {"paths": ".", "args": '""', "toolchain": "numba", "sarif": '""', "html": '""', "working-directory": "."}
    assert released.items() <= defaults.items()
    assert "required:" not in inputs


def test_the_command_and_the_extras_keep_their_names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert "ptxlint" in project["scripts"]
    assert {"cuda", "numba", "test"} <= project["optional-dependencies"].keys()
