import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder that is the root of a repository."""
    folder = tmp_path.resolve() / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder
