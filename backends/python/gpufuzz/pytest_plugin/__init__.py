"""`pytest --gpufuzz`. pytest loads this module in every run, so it only declares the options."""

from __future__ import annotations

from collections.abc import Generator

import pytest

MARKERS = (
    "gpufuzz_skip(reason=''): run the test as usual, and let gpufuzz neither check nor rerun it",
    "gpufuzz_known(*ids): these findings of gpufuzz do not fail the test",
    "gpufuzz_memory(size): under --gpufuzz, the test may allocate this much, such as '256MiB'",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gpufuzz", "finding races in tests that use CUDA").addoption
    add("--gpufuzz", action="store_true", help="check each test for races between streams")
    add("--gpufuzz-out", default="gpufuzz-out", metavar="DIR", help="folder for the results")
    add("--gpufuzz-corpus", metavar="DIR", help="the findings in this corpus fail no test")
    add(
        "--gpufuzz-no-checker",
        action="store_true",
        help="do without the race checker, and rerun tests under stalls and poison",
    )
    add(
        "--gpufuzz-no-host-accesses",
        action="store_true",
        help="leave pinned memory unprotected, and so the host's accesses to it unseen",
    )


# This comes before pytest captures the output, and before a conftest.py can start CUDA.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, None]:
    if early_config.known_args_namespace.gpufuzz:
        from gpufuzz.pytest_plugin.start import start

        start(early_config)
    yield


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if config.option.gpufuzz:
        from gpufuzz.pytest_plugin.start import require_start

        require_start(config)
