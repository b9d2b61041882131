"""Version 1 of `ptxlint-launches.json`. Every later release must read `recorded` as it is."""

import json
import shutil
from pathlib import Path

from click.testing import CliRunner

from ptxlint.cli.main import main


def test_a_check_uses_the_sizes_and_the_types(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "recorded", tmp_path / "recorded"))
    Path(".git").mkdir()
    result = CliRunner().invoke(main, ["check", "--select=out-of-bounds", "--format=json", "-j1"])
    in_cuda, in_numba = json.loads(result.stdout)["findings"]
    assert (in_cuda["path"], in_cuda["line"], in_cuda["severity"]) == ("clear.cu", 3, "warning")
    # The source has no launch with a block of 32.
    assert "writes `a[1000]`, and `a` has 1,000 elements" in str(in_cuda["evidence"])
    assert (in_numba["path"], in_numba["line"], in_numba["severity"]) == ("shift.py", 8, "warning")
    assert "the recorded signature void(int16[::1], int16[::1])" in in_numba["assumes"]
