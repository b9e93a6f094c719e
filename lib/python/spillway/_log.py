"""Passes the library's messages to the logger "spillway"."""

from __future__ import annotations

import atexit
import ctypes
import logging
import os
import sys

from ._native import helper

_LEVELS = {2: logging.WARNING, 3: logging.INFO, 4: logging.DEBUG}
_logger = logging.getLogger("spillway")


def emit(level: int, message: str) -> None:
    """Logs a message that the `log` option has let through."""
    if not _logger.hasHandlers():
        # logging's last resort would neither say who is speaking nor show the lower levels.
        if sys.stderr and (_logger.level == logging.NOTSET or _logger.isEnabledFor(level)):
            sys.stderr.write(f"spillway: {'warning: ' * (level >= logging.WARNING)}{message}\n")
        return
    if level < logging.WARNING and _logger.level == logging.NOTSET:
        _logger.setLevel(logging.DEBUG)
    _logger.log(level, "%s", message)


@ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_char_p)  # type: ignore[untyped-decorator]
def _read(level: int, message: bytes) -> None:
    emit(_LEVELS.get(level, logging.WARNING), os.fsdecode(message))


helper.spw_python_read_messages(_read)
# No thread may enter Python once it is shutting down.
atexit.register(helper.spw_python_read_messages, None)
