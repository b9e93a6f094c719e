"""The C libraries. ctypes lets go of the GIL for every call, so any of them may block."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int, c_uint32, c_uint64, c_void_p
from pathlib import Path

from ._errors import Error

PACKAGE = Path(__file__).absolute().parent
LIBRARY = PACKAGE / "lib" / "libspillway.so.0"

TIERS = ("vram", "ram", "disk")
ERR_INVALID = 1


def load(path: Path, **signatures: tuple[type | None, ...]) -> ctypes.CDLL:
    """Opens a library. A signature is a function's result type, then those of its arguments."""
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise Error(f"cannot load {path}: {error}") from None
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


core = load(
    LIBRARY,
    spw_version=(c_char_p,),
    spw_last_error=(c_char_p,),
    spw_options_set=(c_int, c_void_p, c_char_p, c_char_p),
    spw_parse_size=(c_int, c_char_p, c_char_p, c_uint64, c_void_p),
    spw_pool_destroy=(None, c_void_p),
    spw_get_stats=(c_int, c_void_p, c_void_p),
    spw_set_budget=(c_int, c_void_p, c_int, c_uint64),
    spw_trim=(c_int, c_void_p, c_uint32),
)
helper = load(
    PACKAGE / "lib" / "libspillway_python.so",
    spw_python_options=(c_void_p,),
    spw_python_host_pool=(c_int, c_void_p, c_void_p),
    spw_python_read_messages=(None, c_void_p),
    spw_python_arrays_use=(None, c_void_p, c_void_p),
    spw_python_arrays_pool=(c_void_p,),
    spw_python_arrays_collect=(None,),
    spw_python_numpy_handler=(c_void_p, c_void_p),
)

capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
set_capsule_pointer = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)

__version__: str = core.spw_version().decode()


def check(status: int) -> None:
    """Raises the error that a call of the core library has just reported, if any."""
    if status:
        message = core.spw_last_error().decode(errors="replace")
        raise ValueError(message) if status == ERR_INVALID else Error(message)
