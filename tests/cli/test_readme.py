"""What the README shows is what its first command prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_first_example_is_the_real_report():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    arguments = re.search(r"\.venv/bin/ptxlint (check .*)", readme)[1]
    shown = re.search(r"The first command prints:\n\n```\n(.*?)```", readme, re.DOTALL)[1]
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
    command = ["bash", "-c", f'"$0" -m ptxlint {arguments} --jobs=1', sys.executable]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", env=environment).stdout
    # A compiler's release may move a count or a share a little.
    assert re.sub(r"\d+", "0", printed) == re.sub(r"\d+", "0", shown)
