from tests.fuzz.executor import endings


def test_mutated_ptx_is_run_or_refused():
    seen = {ending for seed in range(200) for ending in endings(seed)}
    assert {"finished", "unsupported", "refused", "stopped"} <= seen
