"""Bounds Inductor's disk cache, which would otherwise grow by tens of gigabytes in a night.

Deleting single files could break a compilation in another worker. So the workers share one folder
until it is full, and then start a new one. Each holds a shared lock on its folder's tally, and a
full folder is deleted once nobody holds that lock.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

FUNCTIONS_IN_A_FOLDER = 3000  # At about 370 kB for each function on the CPU, that is 1 GiB.
TALLY = "functions"  # This file has one byte for each function that has been compiled.


def delete_unless_in_use(folder: Path) -> None:
    with (folder / TALLY).open("ab") as tally, contextlib.suppress(BlockingIOError):
        fcntl.flock(tally, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # A compiler that has outlived its worker may still write here.
        shutil.rmtree(folder, ignore_errors=True)


class DiskCache:
    """One worker's use of a folder under `root`. The use ends with the worker."""

    def __init__(self, root: Path, capacity: int = FUNCTIONS_IN_A_FOLDER) -> None:
        self.capacity = capacity
        root.mkdir(parents=True, exist_ok=True)
        with (root / "lock").open("ab") as one_worker_at_a_time:
            fcntl.flock(one_worker_at_a_time, fcntl.LOCK_EX)
            with_room = []
            for tally in sorted(root.glob(f"*/{TALLY}")):
                if tally.stat().st_size < capacity:
                    with_room.append(tally.parent)
                else:
                    delete_unless_in_use(tally.parent)
            self.folder = with_room[0] if with_room else Path(tempfile.mkdtemp(dir=root))
            self.tally = (self.folder / TALLY).open("a+b", buffering=0)
            fcntl.flock(self.tally, fcntl.LOCK_SH)

    def count(self, functions: int) -> None:
        self.tally.write(b"." * functions)

    def is_full(self) -> bool:
        return os.fstat(self.tally.fileno()).st_size >= self.capacity
