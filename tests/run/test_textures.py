"""Texture and surface instructions, through the runtime that creates their objects."""

import json
import re

import pytest

from tests.run.test_cuda import PROGRAMS, run, shared_build, wheel_toolkit


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("textures") / "textures"
    shared_build(wheel_toolkit(), PROGRAMS / "textures.cu", path, "-lineinfo")
    return str(path)


def test_textures_are_sampled_as_on_a_gpu(program):
    status, report, output = run(program)
    assert re.search(r"^0 of \d\d checks failed", output, re.MULTILINE), output
    assert (status, report["findings"]) == (0, [])


@pytest.mark.parametrize(
    ("mistake", "cause"), [("outside", "a surface access that is out of range"), ("destroyed", "or was destroyed")]
)
def test_a_bad_surface_access_ends_its_launch_and_says_why(program, mistake, cause):
    status, report, _ = run(program, mistake)
    assert status != 0
    assert cause in json.dumps(report)
