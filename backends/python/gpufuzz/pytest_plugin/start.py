"""Puts a pytest process under the preloaded library, and connects it to gpufuzz."""

import ctypes
import os
import shlex
import sys

import pytest

from gpufuzz.commands import find_file
from gpufuzz.pytest_plugin.judge import Judge
from gpufuzz.pytest_plugin.runner import Runner

# Set in the first process, for the workers of pytest-xdist.
ADDRESS = "GPUFUZZ_JUDGE"
RESTARTED = "GPUFUZZ_RESTARTED"
RUN_NO_TEST = ("help", "version", "collectonly", "markers", "showfixtures", "setupplan")
STARTED = pytest.StashKey[bool]()


def pytest_command(config: pytest.Config) -> list[str]:
    """Returns the words that started pytest, or none if a program has called pytest.main()."""
    arguments = list(config.invocation_params.args)
    if sys.argv[1:] != arguments or sys.argv[0] in ("", "-", "-c"):
        return []
    return [sys.executable, *sys.orig_argv[1 : len(sys.orig_argv) - len(arguments)]]


def restart_preloaded(config: pytest.Config) -> None:
    """Only a library that is there from a process's start can come between it and the driver."""
    library = str(find_file("libgpufuzz-preload.so"))
    if os.environ.get(RESTARTED) == str(os.getpid()):
        raise pytest.UsageError(f"--gpufuzz: the dynamic linker did not preload {library}")
    command = pytest_command(config)
    if not command:
        raise pytest.UsageError(
            "--gpufuzz cannot restart a program that calls pytest.main(); "
            f"start that with LD_PRELOAD={shlex.quote(library)}"
        )
    if any(separator in library for separator in " :$"):  # LD_PRELOAD has no way to quote these.
        os.set_inheritable(descriptor := os.open(library, os.O_RDONLY), True)
        library = f"/proc/{os.getpid()}/fd/{descriptor}"
    preloads = ":".join(filter(None, [os.environ.get("LD_PRELOAD"), library]))
    environment = os.environ | {"LD_PRELOAD": preloads, RESTARTED: str(os.getpid())}
    sys.stdout.flush()
    sys.stderr.flush()
    os.execve(sys.executable, [*command, *config.invocation_params.args], environment)


def start(config: pytest.Config) -> None:
    config.stash[STARTED] = True
    options = config.known_args_namespace
    # `gpufuzz replay` and `gpufuzz exec` steer the whole process themselves.
    if "GPUFUZZ_CONTROL" in os.environ or any(getattr(options, n, None) for n in RUN_NO_TEST):
        return
    library = ctypes.CDLL(None)
    if not hasattr(library, "gpufuzz_attach"):
        restart_preloaded(config)
    if not ("PYTEST_XDIST_WORKER" in os.environ and ADDRESS in os.environ):
        judge = Judge(options, pytest_command(config) or [sys.executable, "-m", "pytest"])
        config.add_cleanup(judge.finish)
        config.pluginmanager.register(judge)
        os.environ[ADDRESS] = judge.address
    config.pluginmanager.register(Runner(library, os.environ[ADDRESS]))


def require_start(config: pytest.Config) -> None:
    if STARTED not in config.stash:
        raise pytest.UsageError(
            "--gpufuzz has to act before any conftest.py; "
            "install gpufuzz with pip, or load it with -p gpufuzz.pytest_plugin"
        )
