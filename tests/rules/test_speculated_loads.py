"""nvcc lets every thread run a shared load that the source gives to one. Those who discard it race with nothing."""

import pytest

import ptxlint

READS = {
    "select": "if (t == 0) total += s[0];",
    "two_selects": "total += t == 0 ? s[0] : t == 1 ? 1.f : 0.f;",
    "conjunction": "if (t == 0 && s[0] > 3.f) out[i] = 1;",
    "disjunction": "if (t != 0 || s[0] > 3.f) out[i * 128 + t] = 1;",
    "maximum": "if (t == 0) { if (s[0] > total) total = s[0]; }",
    "flag": "total += t == 0 && s[0] > 0.f;",
    "with_a_parameter": "if (t == 0 && m > 4) total += s[0];",
    "hoisted_to_a_select": "for (int k = 0; k < m; k++) { if (t == 0) total += s[0]; out[k * 128 + t] = total; }",
    "hoisted_over_a_branch": "for (int k = 0; k < m; k++) { if (t == 0) out[k] = s[0]; total += in[k * 128 + t]; }",
}
KERNEL = """__global__ void {name}(const float* in, float* out, int m) {{
    __shared__ float s[128];
    int t = threadIdx.x;
    float total = 0;
    for (int i = 0; i < 3; i++) {{
        if (t == {writer}) s[0] = in[i];
        __syncthreads();
        {read}
        out[i * 128 + t + 999] = total;
    }}
}}
"""


def races(folder, reads, writer):
    text = "".join(KERNEL.format(name=name, read=read, writer=writer) for name, read in reads.items())
    (folder / "k.cu").write_text(text)
    report = ptxlint.check(folder / "k.cu", select=["shared-race"], block=128, ptxas="off", min_severity="note")
    assert len(report.kernels) == len(reads) and not report.errors
    return report.findings


def test_the_thread_that_writes_may_read_with_no_second_barrier(tmp_path):
    assert races(tmp_path, READS, writer=0) == []


def test_the_witness_is_the_thread_that_uses_the_value(tmp_path):
    found = races(tmp_path, READS, writer=64)
    assert len({finding.kernels for finding in found if finding.severity != "note"}) == len(READS)
    assert all("thread 0 may still read" in finding.evidence[0].text for finding in found)


@pytest.mark.parametrize(("condition", "severity"), [("t == 0", "error"), ("t < m", "warning")])
def test_an_error_needs_a_use_that_no_invented_value_decides(tmp_path, condition, severity):
    found = races(tmp_path, {"k": f"if ({condition}) total += s[0];"}, writer=64)
    assert {finding.severity for finding in found} == {severity}
