import pytest

from ptxlint.toolchain.find import tool_candidates


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty repository, as the working folder."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def wheel_nvcc():
    """The nvcc of the `cuda` extra, which is recent whatever else the machine has."""
    return list(tool_candidates("nvcc"))[-1]
