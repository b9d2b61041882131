from ptxlint.analysis.values import Value


def is_step_of_accurate_function(value: Value) -> bool:
    return False
