"""Advice names only what the kernel's language has."""

import importlib
import pkgutil
import re

import pytest

import ptxlint.rules
from ptxlint.core.language import Language
from ptxlint.rules.languages import rules_for
from ptxlint.rules.registry import all_rules
from ptxlint.rules.rule import Advice
from tests.inputs.python.test_real_packages import check, packages  # noqa: F401

OF_CUDA = r"`__(?!local|constant`|attribute)|cub::|`cuda[A-Z]|threadIdx|--use_fast_math"
OF_C = r"\? \S+ :|#pragma|&&|\d\.\df\b"
FOREIGN = {
    Language.NUMBA: rf"{OF_CUDA}|{OF_C}|`wp\.|`tl\.",
    Language.OPENCL: rf"{OF_CUDA}|`cuda\.|`wp\.|shuffle|shared memory",
    Language.PTX: rf"{OF_CUDA}|{OF_C}|`cuda\.|`wp\.|log1p",
    Language.TRITON: rf"{OF_CUDA}|{OF_C}|`cuda\.|`wp\.|shuffle|shared memory",
    Language.WARP: rf"{OF_CUDA}|{OF_C}|`cuda\.|shuffle|shfl|shared memory|log1p|`&`|a warp share",
}
ONLY_FOR_CUDA = {"_FOR_INTRINSIC", "_FOR_DYNAMIC"}
"""Given only where the source calls a CUDA intrinsic, or the launch gives dynamic shared memory."""
WARP = """
import warp as wp

@wp.struct
class Mesh:
    width: int
    heights: wp.array(dtype=float)

@wp.kernel
def row_sums(table: wp.array2d(dtype=float), result: wp.array(dtype=float)):
    r = wp.tid()
    s = float(0.0)
    for c in range(table.shape[1]):
        s += table[r, c]
    result[r] = s

@wp.kernel
def mesh_sums(mesh: Mesh, result: wp.array(dtype=float)):
    r = wp.tid()
    s = float(0.0)
    for c in range(mesh.width):
        s += mesh.heights[r * mesh.width + c]
    result[r] = s
"""


def fixed_advice(language):
    """Each Advice that is a constant, or in a table, of a rule for the language or of a module that rules share."""
    excluded = set(all_rules()) - {rule.name for rule in rules_for(language, all_rules().values())}
    shared = {"branch_wording", "loop_wording", "power_causes"} if excluded else None
    for module in pkgutil.iter_modules(ptxlint.rules.__path__):
        rule = module.name.replace("_", "-")
        if shared is None or (rule in all_rules() and rule not in excluded) or module.name in shared:
            constants = vars(importlib.import_module(f"ptxlint.rules.{module.name}"))
            for name, value in constants.items():
                for key, advice in value.items() if isinstance(value, dict) else [("", value)]:
                    if isinstance(advice, Advice) and name not in ONLY_FOR_CUDA:
                        yield f"{module.name}.{name} {key}", advice.worded_for(language)


@pytest.mark.parametrize("language", FOREIGN)
def test_no_advice_names_a_construct_of_another_language(language):
    advice = dict(fixed_advice(language))
    assert advice
    assert {name: text for name, text in advice.items() if re.search(FOREIGN[language], text)} == {}


@pytest.mark.system
def test_a_warp_array_is_named_and_a_struct_is_taken_for_neither_array_nor_stride(tmp_path, monkeypatch, packages):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    report = check(WARP, python=packages, min_severity="note", select=["uncoalesced-access"])
    table, mesh = report.findings
    assert "`table`'s row length is not small" in table.assumes
    assert table.help.startswith("store `table` transposed")
    assert "`mesh`" not in " ".join([mesh.message, mesh.help, *mesh.assumes])
