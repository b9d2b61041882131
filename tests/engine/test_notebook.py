"""The three ways to count a notebook's lines: in the joined code, in a cell, and in the file."""

import json

import pytest

from ptxlint.core.notebook import Notebook

CELLS = [
    {"cell_type": "markdown", "source": ["# Title\n", '"source": ["{"]']},
    {"cell_type": "code", "outputs": [{"source": ["decoy\n"], "text": ["b = 2"]}], "source": ["a = 1\n", "b = 2"]},
    {"cell_type": "code", "source": []},
    {"source": "c = 3\r\nd = 4\n", "cell_type": "code", "metadata": {"source": "decoy"}},
]
DOCUMENT = {"metadata": {"cells": [{}], "kernelspec": {"tool": {}}}, "cells": CELLS}


def test_joined_lines_are_counted_by_cell():
    notebook = Notebook(json.dumps(DOCUMENT))
    assert notebook.lines == ["a = 1", "b = 2", "", "c = 3", "d = 4", ""]
    places = [notebook.in_cell(line) for line in (1, 2, 4, 5)]
    assert places == [(2, 1), (2, 2), (4, 1), (4, 2)]


@pytest.mark.parametrize("indent", [None, 1])
def test_the_files_line_holds_the_code(indent):
    text = json.dumps(DOCUMENT, indent=indent)
    notebook, lines = Notebook(text), text.split("\n")
    for cell, line, code in [(2, 1, "a = 1"), (2, 2, "b = 2"), (4, 2, "d = 4")]:
        assert notebook.file_line(cell, line) == max(n for n, held in enumerate(lines, 1) if code in held)


@pytest.mark.parametrize("text", ["", "[]", '{"worksheets": []}', '{"cells": [{"cell_type": "code", "source": 1}]}'])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match=r"Expect|missing"):
        Notebook(text)
