"""Starts Spillway in any Python that `spillway run` leads to, even one that lacks the package.

This directory is put on PYTHONPATH. Every Python reads this file, so it keeps to Python 2's syntax.
"""

import os
import sys


def _start():
    # type: () -> None
    import importlib.util

    if "spillway" not in sys.modules:
        package = os.path.dirname(_HERE)
        spec = importlib.util.spec_from_file_location("spillway", package + "/__init__.py")
        assert spec and spec.loader
        sys.modules["spillway"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["spillway"])
    importlib.import_module("spillway._startup").start()


def _run_the_one_that_this_hides():
    # type: () -> None
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


_HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if sys.version_info >= (3, 9):  # noqa: UP036
    _start()
_run_the_one_that_this_hides()
