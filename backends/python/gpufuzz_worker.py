"""Starts a worker that comes with gpufuzz: `gpufuzz_worker.py NAME [--declare | --export]`.

`python -m` would put the current folder on the path, which may be a runtime's own source tree.
"""

import importlib
import sys

if __name__ == "__main__":
    name, *request = sys.argv[1:]
    importlib.import_module("gpufuzz." + name.partition("-")[0]).WORKER.main(name, request)
