"""Turns Python values into the library's options. The library does the parsing."""

from __future__ import annotations

import ctypes
import numbers
import os
from collections.abc import Mapping
from typing import Union

from ._native import check, core, helper
from ._startup import OFF, ON

Size = Union[str, int, float]
Value = Union[Size, bool, "os.PathLike[str]", None]

_BACKENDS = ("auto", "managed", "vmm", "host")
_SIZE_ZERO = 1 << 63
_WHOLE = 1_000_000  # SPW_SIZE_PERCENT(100), less its flag

_borrowed: list[bytes] = []  # spw_options_set keeps pointers into these


def as_text(name: str, value: object) -> str:
    """The value as it would be typed after a flag."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        # 6e9 is a count of bytes, but 0.5 or 1.0 is meant as a share.
        if not (1024 <= float(value) < 2**63 or value == 0):
            raise ValueError(f'{name}: {value} is not accepted; give bytes, "1.5G" or "50%"')
        return str(int(float(value)))
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f"{name}: give text or a number, not {type(value).__name__}")
    text = os.fsdecode(value)
    if "\0" in text:
        raise ValueError(f"{name}: {text!r} has a null character")
    return text


def as_size(name: str, value: Size) -> int:
    """The value as a size of the C API, where a percentage stays one."""
    text, size = as_text(name, value), ctypes.c_uint64()
    check(core.spw_parse_size(name.encode(), os.fsencode(text), _WHOLE, ctypes.byref(size)))
    return size.value | (_SIZE_ZERO if "%" in text else 0)


class Options:
    """Checked options. `address` is their spw_options, which lasts as long as the process."""

    def __init__(self, given: Mapping[str, Value]) -> None:
        self.given = {
            name: as_text(name, value) for name, value in given.items() if value is not None
        }
        self.cpu = self._read_cpu()
        backend = self.get("backend") or "auto"
        if backend.lower() not in _BACKENDS:
            raise ValueError(
                f'backend: "{backend}" is not accepted; give auto, managed, vmm or host'
            )
        self.address: int = helper.spw_python_options()
        if not self.address:
            raise MemoryError
        for name, text in self.given.items():
            if name != "cpu":
                self.set(name, text)

    def set(self, name: str, text: str) -> None:
        value = os.fsencode(_anchor(name, text))
        check(core.spw_options_set(self.address, name.encode(), value))
        _borrowed.append(value)
        self.given[name] = text

    def get(self, name: str) -> str:
        """An option's text, from the code or else the environment; empty if it is unset."""
        return (self.given.get(name) or os.environ.get(f"SPILLWAY_{name.upper()}", "")).strip()

    def try_out(self) -> None:
        """Finds the faults that only making a pool shows, such as an unknown policy."""
        pool = ctypes.c_void_p()
        check(helper.spw_python_host_pool(self.address, ctypes.byref(pool)))
        core.spw_pool_destroy(pool)

    def _read_cpu(self) -> bool | None:
        text = self.get("cpu").lower()
        if text in ("", "auto"):
            return None
        if text not in ON + OFF:
            name = "cpu" if "cpu" in self.given else "SPILLWAY_CPU"
            raise ValueError(f'{name}: "{self.get("cpu")}" is not accepted; give on, off or auto')
        return text in ON


def _anchor(name: str, text: str) -> str:
    """Pools are made later, when the program may have changed directory."""
    if name in ("dir", "trace") and text.strip().lower() not in ("", "off"):
        return os.path.abspath(os.path.expanduser(text))
    return text
