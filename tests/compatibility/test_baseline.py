"""The first release wrote `reworded/baseline.json`, so never write it again, nor edit the sources beside it."""

import shutil
from pathlib import Path

import pytest

import ptxlint


@pytest.fixture
def reworded(tmp_path, monkeypatch):
    copy = shutil.copytree(Path(__file__).parent / "reworded", tmp_path / "reworded")
    (copy / ".git").mkdir()
    monkeypatch.chdir(copy)
    return copy


def shown(path, **options):
    report = ptxlint.check(path, min_severity="note", cache=False, **options)
    assert not report.errors
    return report.findings


@pytest.mark.parametrize("path", ["spectrum.py", "moments.cu"], ids=["under another rule", "on several lines"])
def test_an_old_fault_stays_hidden_however_it_is_told(reworded, path):
    assert shown(path)
    assert shown(path, baseline="baseline.json") == []


def test_another_element_of_the_same_array_is_new(reworded):
    source = reworded / "moments.cu"
    more = "".join(f"    out[4 * (i + gridDim.y) + {field}] = value;\n" for field in range(4))
    source.write_text(source.read_text().replace("}", f"    __syncthreads();\n{more}}}"))
    assert {finding.line for finding in shown("moments.cu", baseline="baseline.json")} <= {10, 11, 12, 13}
    assert shown("moments.cu", baseline="baseline.json")
