"""Starts the gpufuzz that judges the tests of all processes, and shows its account at the end."""

import argparse
import socket
import subprocess

import pytest

from gpufuzz.commands import find_file


class Judge:
    def __init__(self, options: argparse.Namespace, pytest_command: list[str]) -> None:
        flags = [f"--out={options.gpufuzz_out}"]
        flags += [f"--corpus={options.gpufuzz_corpus}"] * bool(options.gpufuzz_corpus)
        flags += ["--no-checker"] * options.gpufuzz_no_checker
        flags += ["--no-host-accesses"] * options.gpufuzz_no_host_accesses
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("")  # Linux picks a name that is no file.
            listener.listen()
            self.address: str = listener.getsockname()[1:].decode()
            flags.append(f"--listener={listener.fileno()}")
            self.process = subprocess.Popen(
                ["gpufuzz", "serve-tests", *flags, "--", *pytest_command],
                executable=find_file("gpufuzz"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # After Ctrl-C it still has the results to write.
                encoding="utf-8",
                errors="replace",
            )
        assert self.process.stdout is not None
        self.method = self.process.stdout.readline().strip()
        self.account: str | None = None
        if not self.method:
            self.finish()
            raise pytest.UsageError(self.account)

    def finish(self) -> None:
        if self.account is None:
            self.account = "".join(self.process.communicate()).strip()

    def pytest_report_header(self) -> str:
        return f"gpufuzz: {self.method}"

    @pytest.hookimpl(trylast=True)  # xdist has ended its workers by then.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.finish()
        if session.exitstatus == pytest.ExitCode.OK and self.process.returncode != 0:
            found = self.process.returncode == 1
            codes = pytest.ExitCode
            session.exitstatus = codes.TESTS_FAILED if found else codes.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        self.finish()
        terminalreporter.section("gpufuzz", red=self.process.returncode != 0)
        terminalreporter.line(self.account or "")
