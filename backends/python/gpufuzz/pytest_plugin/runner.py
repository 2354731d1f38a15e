"""Runs each test as often as gpufuzz asks. harness/suite/ is the other end of the conversation."""

import ctypes
import gc
import os
import socket
import sys

import pytest
from _pytest.runner import runtestprotocol

from gpufuzz.core.protocol import Channel, Json


def empty_caches() -> None:
    """Hands the idle blocks of the runtimes that are in use back to the driver."""
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if (cupy := sys.modules.get("cupy")) and cupy.cuda.is_available():
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()


def describe(item: pytest.Item) -> Json:
    memory = item.get_closest_marker("gpufuzz_memory")
    sizes = [*memory.args, *memory.kwargs.values()] if memory else []
    # A node's id starts at the root directory, and a command line's at the current one.
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    _, separator, within = item.nodeid.partition("::")
    return {
        "id": file + separator + within,
        "skipped": item.get_closest_marker("gpufuzz_skip") is not None,
        "known": [str(id_) for marker in item.iter_markers("gpufuzz_known") for id_ in marker.args],
        "memory": " ".join(map(str, sizes)) or "(no size)" * bool(memory),
    }


def failure_in(reports: list[pytest.TestReport]) -> str:
    """Returns the first line of what went wrong, or ""."""
    for report in reports:
        if report.failed or (report.skipped and hasattr(report, "wasxfail")):
            crash = getattr(report.longrepr, "reprcrash", None)
            message = str(crash.message if crash else report.longrepr or "")
            return message.strip().partition("\n")[0] or "a failure without a message"
    return ""


def apply_verdict(verdict: Json, reports: list[pytest.TestReport]) -> None:
    report = next((each for each in reports if each.when == "call"), reports[0])
    if verdict["remark"]:
        report.sections.append(("gpufuzz", verdict["remark"]))
    if verdict["failure"] and report.failed:
        report.sections.append(("gpufuzz", verdict["failure"]))
    elif verdict["failure"]:
        report.outcome, report.longrepr = "failed", verdict["failure"]
        vars(report).pop("wasxfail", None)


class Runner:
    def __init__(self, library: ctypes.CDLL, address: str) -> None:
        self.library = library
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect("\0" + address)
            self.channel = Channel(connection.makefile("rb"), connection.makefile("wb"))
        given = self.receive()["environment"]
        paths = [given.get(f"GPUFUZZ_{name}", "") for name in ("CONTROL", "CHECKER", "SANITIZER")]
        if not library.gpufuzz_attach(*map(os.fsencode, paths)):
            raise pytest.UsageError(
                "--gpufuzz cannot take over this process: it has run work on the GPU already, "
                "perhaps in another plugin or in an earlier pytest.main()"
            )

    def receive(self) -> Json:
        if (received := self.channel.receive()) is None:
            pytest.exit("gpufuzz has ended before the tests did", pytest.ExitCode.INTERNAL_ERROR)
        return received[0]

    def pytest_unconfigure(self) -> None:
        self.channel.input.close()
        self.channel.output.close()

    def runs(self, item: pytest.Item, nextitem: pytest.Item | None) -> list[pytest.TestReport]:
        """Returns the reports of the first run, with the verdict in them."""
        first: list[pytest.TestReport] = []
        self.channel.send(describe(item))
        while (request := self.receive())["type"] != "verdict":
            reports = []
            if request["type"] == "run":
                if first and vars(item).pop("_instance", None) is not None:
                    vars(item)["_obj"] = None  # A method is then bound to a fresh `self`.
                reports = runtestprotocol(item, log=False, nextitem=nextitem)
                first = first or reports
            elif request["empty_caches"]:
                empty_caches()
            # Work that a test leaves behind must not seem to race with the next test's.
            self.library.gpufuzz_settle()
            self.channel.send({"failure": failure_in(reports)})
        apply_verdict(request, first)
        return first

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in self.runs(item, nextitem):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True
