"""Loads the adapter into TensorFlow, and covers the routes that only Python can see."""

from __future__ import annotations

import ctypes
import functools
import importlib
import logging
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_uint32, c_void_p
from typing import Any

from . import _adapter, _log
from ._errors import Error
from ._imports import when_imported
from ._native import capsule_pointer, load
from ._options import Options

_CPU_FLAGS = {None: 0, True: 1, False: 2}
_IMMUTABLE = 4


class Adapter:
    """Spillway as the allocator of the module `tf`. `on_devices` is called whenever TensorFlow may
    have set up a device, and with it a pool."""

    def __init__(self, tf: Any, options: Options, on_devices: Callable[[], None]) -> None:
        def announce(message: str) -> None:
            if options.get("log").lower() != "off":
                _log.emit(logging.WARNING, message)

        self._library = load(
            _adapter.build(tf, announce),
            spw_tensorflow_enable=(c_int, c_void_p, c_uint32),
            spw_tensorflow_error=(c_char_p,),
            spw_tensorflow_pool=(c_void_p, c_uint32, c_void_p),
            spw_tensorflow_hold=(c_int, c_void_p),
        )
        eager = importlib.import_module("tensorflow.python.pywrap_tfe")
        session = importlib.import_module("tensorflow.python.client.pywrap_tf_session")
        flags = _CPU_FLAGS[options.cpu] | _IMMUTABLE
        self._check(self._library.spw_tensorflow_enable(options.address, flags))
        # to_dlpack and __dlpack__ both end here.
        _after(eager, "TFE_ToDlpackCapsule", self._hold)
        _after(eager, "TFE_NewContext", lambda _: on_devices())
        _after(session, "TF_NewSessionRef", lambda _: on_devices())
        when_imported("keras.src.trainers.trainer", _turn_off_automatic_xla)

    def pools(self) -> dict[str, int]:
        found: dict[str, int] = {}
        device = c_char_p()
        while pool := self._library.spw_tensorflow_pool(len(found), ctypes.byref(device)):
            found[(device.value or b"").decode()] = pool
        return found

    def _hold(self, capsule: object) -> None:
        # A DLManagedTensor begins with the address of its data.
        data = c_void_p.from_address(capsule_pointer(capsule, b"dltensor"))
        self._check(self._library.spw_tensorflow_hold(data))

    def _check(self, status: int) -> None:
        if status:
            raise Error(self._library.spw_tensorflow_error().decode(errors="replace"))


def _after(module: object, name: str, action: Callable[[object], None]) -> None:
    """Has `action` see each result of one of a module's functions before its caller does."""
    original = getattr(module, name)

    @functools.wraps(original)
    def wrapper(*args: object, **kwargs: object) -> object:
        result = original(*args, **kwargs)
        action(result)
        return result

    setattr(module, name, wrapper)


def _turn_off_automatic_xla(trainer: Any) -> None:
    """XLA makes a whole step one op with one temporary, in which nothing can be paged."""
    owner: Any = getattr(trainer, "BaseTrainer", None) or getattr(trainer, "Trainer", None)
    original = getattr(owner, "_resolve_auto_jit_compile", None)
    if original is None:
        advice = "compile with jit_compile=False, or whole steps may have to fit in memory"
        _log.emit(logging.WARNING, f"cannot turn off this Keras's automatic XLA; {advice}")
        return

    @functools.wraps(original)
    def resolve(model: object) -> bool:
        backend = importlib.import_module("keras.src.backend.config").backend()
        return backend != "tensorflow" and bool(original(model))

    owner._resolve_auto_jit_compile = resolve
