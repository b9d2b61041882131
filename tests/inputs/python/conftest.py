import sys
from textwrap import dedent

import pytest

from ptxlint.inputs.python.evaluate.modules import LazyModule, Project
from ptxlint.inputs.python.evaluate.source import Source


@pytest.fixture
def opened(project, monkeypatch):
    """Opens text as `k.py` in this process, and gives its project and its scope."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def forget():
        for name in [name for name, module in sys.modules.items() if isinstance(module, LazyModule)]:
            del sys.modules[name]

    def open_text(text):
        forget()
        path = project / "k.py"
        path.write_text(dedent(text))
        made = Project(str(path), Source(str(path), dedent(text)))
        made.install()
        return made, made.open(str(path))

    yield open_text
    forget()
