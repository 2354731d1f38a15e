"""Makes a worker, exports and bug reports for a Python runtime from a table of its calls.

docs/kit.md is the guide, and gpufuzz/tinygrad/__init__.py is a whole example.
"""

import argparse
from collections.abc import Mapping

from gpufuzz.core.calls import INFIX, Template
from gpufuzz.core.element_types import ELEMENT_TYPES, is_float, spelled_types
from gpufuzz.core.table import Table, TableWriter, start_table
from gpufuzz.core.worker import Worker

__all__ = ["FLOATS", "INFIX", "INTEGERS", "Kit", "Template", "choose", "spelled_types"]

FLOATS = tuple(filter(is_float, ELEMENT_TYPES))
INTEGERS = tuple(name for name in ELEMENT_TYPES if name != "bool" and not is_float(name))


def choose(field: str, templates: Mapping[object, str]) -> Template:
    """Returns a call that depends on one field, such as "with" or "is_float"."""
    return lambda fields: templates[fields[field]]


class Kit(Table):
    """A table of calls that can be started as a worker."""

    def worker(self) -> Worker:
        writer = TableWriter.of(self)
        return Worker(writer, lambda options: start_table(writer, options))

    def main(self) -> None:
        """Serves `gpufuzz --worker 'python FILE [DEVICE]'`."""
        parser = argparse.ArgumentParser(description=f"A gpufuzz worker for {self.name}.")
        parser.add_argument(
            "device", nargs="?", choices=self.devices, default=next(iter(self.devices))
        )
        parser.add_argument("--export", action="store_true", help="for `gpufuzz export --worker`")
        given = parser.parse_args()
        self.worker().main(self.name, ["--export"] * given.export, given.device)
