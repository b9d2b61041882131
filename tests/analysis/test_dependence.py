import pytest

from tests.support import kernel, severities


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("add.s32 %r1, %n, 1;", {"k_param_3"}),
        ("mov.u32 %r1, 1; setp.eq.s32 %p1, %m, 0; @%p1 bra J; mov.u32 %r1, 2; J:", {"k_param_4"}),
        ("mov.u32 %r1, 0; L: add.s32 %r1, %r1, 1; setp.lt.s32 %p1, %r1, %n; @%p1 bra L;", {"k_param_3"}),
        ("ld.global.u32 %r1, [%b];", {"k_param_1", "ld"}),
        ("st.shared.u32 [s], %n; st.shared.u32 [other], %m; ld.shared.u32 %r1, [s];", {"k_param_3"}),
        ("setp.eq.s32 %p1, %m, 0; @%p1 bra J; st.shared.u32 [s], 1; J: ld.shared.u32 %r1, [s];", {"k_param_4"}),
        ("atom.shared.add.u32 %r1, [s], 1;", set()),
    ],
)
def test_a_value_depends_on_data_on_control_and_on_what_was_stored(body, inputs):
    subject = kernel(f"{body} neg.s32 %r2, %r1;", before=".shared .b32 s[4], other[4];")
    assert {source.name or source.op for source in subject.dependence.of(*subject.values_of("neg"))} == inputs


def test_an_access_depends_on_its_address_and_on_what_leads_to_it_but_not_on_its_data():
    subject = kernel("setp.ge.s32 %p1, %t, %n; @%p1 ret; st.global.u32 [%a], %m;")
    sources = subject.dependence.of_effect(*subject.values_of("st"))
    assert {source.name for source in sources} == {"%tid.x", "k_param_3", "k_param_0"}


@pytest.mark.parametrize(("call", "found"), [("call.uni pick, (pointer);", []), ("", ["error"])])
def test_an_index_that_an_external_call_may_set_proves_no_overrun(call, found):
    body = f""".local .b32 index; st.local.u32 [index], 0; cvta.local.u64 %rd1, index;
        {{ .param .b64 pointer; st.param.b64 [pointer], %rd1;
        {call} }}
        ld.local.u32 %r1, [index]; mov.u32 %r2, s; mad.lo.s32 %r3, %r1, 4, %r2;
        st.shared.u32 [%r3+-4], 0;"""
    before = ".shared .b32 s[64]; .extern .func pick(.param .b64 pointer);"
    assert severities(body, "out-of-bounds", before=before, directives=".reqntid 64") == found
