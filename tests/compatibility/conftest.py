"""What users wrote for the first release (commit 55f840d), from its manual. Every later release must pass it unchanged.

The tests use only what that release made public, and pass under it. It wrote `baseline.json` and `report.json` in
`project`, so never write those again, nor edit the sources beside them.
"""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="module")
def project(tmp_path_factory):
    """One copy for a module's tests, so that the cache spares most compiles."""
    copy = shutil.copytree(Path(__file__).parent / "project", tmp_path_factory.mktemp("released") / "project")
    (copy / ".git").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(copy)
        yield copy
