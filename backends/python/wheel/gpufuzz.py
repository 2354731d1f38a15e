"""Stands for the package in a wheel's folder of workers.

A worker may run under another Python than the wheel's. With the wheel's site-packages on its path,
it would import the runtimes of that environment in place of its own.
"""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

site_packages = str(Path(__file__).parents[4])
spec = importlib.machinery.PathFinder.find_spec(__name__, [site_packages])
if spec is None or spec.loader is None:
    raise ImportError(f"{site_packages} has no gpufuzz; install it again")
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
