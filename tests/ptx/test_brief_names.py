from ptxlint.ptx.names import brief_name


def test_only_long_template_arguments_are_left_out():
    assert brief_name("void ns::scale<float>(float*)") == "ns::scale<float>"
    assert brief_name(f"void ns::sort<{'tuple<int, ' * 12}int{'>' * 12}>(int*)") == "ns::sort<...>"
