"""Rows that a fixed pitch or a ragged length misaligns, through nvcc."""

import re
from pathlib import Path

import pytest

import ptxlint

SOURCE = Path(__file__).with_name("misaligned_rows.cu")
KERNELS = re.findall(r"__global__ void (\w+)", SOURCE.read_text())


@pytest.fixture(scope="module")
def findings():
    report = ptxlint.check(SOURCE, select="misaligned-access", min_severity="note", cache=False, ptxas="off")
    assert not report.errors
    names = {kernel.name: kernel.display_name for kernel in report.kernels}
    return {re.search(r"\w+(?=\(|$)", names[finding.kernels[0]])[0]: finding for finding in report.findings}


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_faulty_kernel_has_a_warning_and_a_near_miss_nothing(findings, kernel):
    severity = findings[kernel].severity if kernel in findings else None
    assert severity == ("warning" if kernel.startswith("bad_") else None)


def test_a_fixed_pitch_is_given_its_padding(findings):
    finding = findings["bad_pitch_float"]
    assert "1040 bytes long, not 1032" in finding.help
    assert "block 1" in finding.evidence[0].text


def test_a_ragged_row_names_its_size_and_points_at_the_tail(findings):
    finding = findings["bad_tail_half"]
    assert "if `cols` is no multiple of 2" in finding.message
    assert [label.text for label in finding.related] == ["this tail handles such a length, so the kernel expects it"]


def test_a_length_that_is_a_product_names_its_factors(findings):
    assert "if `height * width` is no multiple of 4" in findings["bad_tail_of_a_product"].message
