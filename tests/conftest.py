import pytest


@pytest.fixture(autouse=True, scope="session")
def _private_environment(tmp_path_factory):
    """No test reads or fills the user's cache, adds to a CI job's summary, or is coloured by the terminal's wishes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PTXLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        for name in ("GITHUB_STEP_SUMMARY", "FORCE_COLOR", "NO_COLOR"):
            patch.delenv(name, raising=False)
        yield
