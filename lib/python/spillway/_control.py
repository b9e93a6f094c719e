"""The public calls, and the state of Spillway in this process."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _log, _numpy, _startup, _stats  # noqa: F401 (_log works by being imported)
from ._errors import Error
from ._imports import when_imported
from ._native import TIERS, check, core, helper
from ._options import Options, Size, Value, as_size, as_text

if TYPE_CHECKING:
    from ._tensorflow import Adapter

_ARRAYS = "NumPy"

_options: Options | None = None
_adapter: Adapter | None = None
_adapter_pid = 0
# The adapter has a copy of the options, so later budgets are put to each pool as it appears.
_later_budgets: dict[str, int] = {}
_known_devices: set[str] = set()


def enable(
    *,
    vram: Size | None = None,
    ram: Size | None = None,
    disk: Size | None = None,
    cpu: bool | None = None,
    **options: Value,
) -> None:
    """Makes Spillway the allocator of TensorFlow, and of large NumPy arrays.

    Call it before or after `import tensorflow`, but before the first tensor is made. It imports
    neither library itself. With no arguments it lets the job outgrow its memory.

    A size is a count of bytes or text such as "6G" or "50%". `cpu` says whether the CPU's tensors
    are paged; by default they are if there is no GPU. The other options are those of the C library,
    such as `dir`, `backend`, `policy` and `log`. Each beats its SPILLWAY_ variable.

    Raises ValueError for a bad option, and Error if it is too late or TensorFlow cannot be served.
    Once Spillway is in use, another call can change only the budgets.
    """
    given = {"vram": vram, "ram": ram, "disk": disk, "cpu": cpu, **options}
    wanted = Options({**(_options.given if _options else {}), **Options(given).given})
    if _options and (_adapter or _pools()):
        for name, text in wanted.given.items():
            if name not in TIERS and text != _options.get(name):
                raise Error(
                    f"it is too late to set {name}: Spillway is in use already. Give it to the "
                    f"first enable(), before importing TensorFlow, or set SPILLWAY_{name.upper()}"
                )
        set_budget(vram=vram, ram=ram, disk=disk)
        if not _adapter:
            when_imported("tensorflow", _attach)
        return
    wanted.try_out()
    _start(wanted)


def enable_from_environment(module: Any) -> None:
    """Called as NumPy's or TensorFlow's import ends, while the other may be half imported."""
    if _options is None:
        _adopt(Options({}))
    if module.__name__ == "numpy":
        _numpy.install(module)
    else:
        _attach(module)


def _adopt(options: Options | None) -> None:
    global _options
    _options = options
    if options:
        _steer_arrays()


def _start(options: Options) -> None:
    before = _options
    _adopt(options)
    try:
        when_imported("tensorflow", _attach)
    except BaseException:
        _adopt(before)
        raise
    when_imported("numpy", _numpy.install)


def _attach(tf: Any) -> None:
    from ._tensorflow import Adapter

    global _adapter, _adapter_pid
    if _options and not _adapter:
        _adapter, _adapter_pid = Adapter(tf, _options, _meet_new_pools), os.getpid()
        _meet_new_pools()


def _meet_new_pools() -> None:
    for device, pool in _tensorflow_pools().items():
        if device not in _known_devices:
            _known_devices.add(device)
            _apply(_later_budgets, device, pool)
    _steer_arrays()


def _steer_arrays() -> None:
    assert _options
    helper.spw_python_arrays_use(_tensorflow_pools().get("CPU:0"), _options.address)


def _tensorflow_pools() -> dict[str, int]:
    """A forked child can use none of its parent's."""
    return _adapter.pools() if _adapter and _adapter_pid == os.getpid() else {}


def _pools() -> dict[str, int]:
    arrays = helper.spw_python_arrays_pool()
    return {**_tensorflow_pools(), **({_ARRAYS: arrays} if arrays else {})}


def _apply(budgets: dict[str, int], device: str, pool: int) -> None:
    for name, size in budgets.items():
        if name != "vram" or device.startswith("GPU"):
            check(core.spw_set_budget(pool, TIERS.index(name), size))


def stats(device: str | None = None) -> _stats.Stats:
    """What the process's pools hold and have moved; all zero until there is one.

    `device` picks one of `Stats.devices`, such as "GPU:0".
    """
    pools = _pools()
    if device is None:
        return _stats.read(pools)
    short = device.upper().split("DEVICE:")[-1].lstrip("/")
    chosen = {name: pool for name, pool in pools.items() if name.upper() == short}
    if not chosen:
        raise ValueError(f"{device!r} has no pool; those that do are: {', '.join(pools) or 'none'}")
    return _stats.read(chosen)


def trim(*, evict: bool = False) -> None:
    """Gives back at once the memory and file space of what has been freed.

    With `evict`, tensors that are still alive leave the GPU too or, on the CPU, RAM.
    """
    helper.spw_python_arrays_collect()
    for pool in _pools().values():
        check(core.spw_trim(pool, int(evict)))


def set_budget(
    *, vram: Size | None = None, ram: Size | None = None, disk: Size | None = None
) -> None:
    """Changes budgets, `vram` being that of each GPU. One below usage drains in the background."""
    if _options is None and _startup.waiting:
        _adopt(Options({}))
    if _options is None:
        raise Error("Spillway is not enabled; call spillway.enable() first")
    given = {name: size for name, size in zip(TIERS, (vram, ram, disk)) if size is not None}
    budgets = {name: as_size(name, size) for name, size in given.items()}
    for device, pool in _pools().items():
        _apply(budgets, device, pool)
    for name, size in given.items():
        _options.set(name, as_text(name, size))
    _later_budgets.update(budgets)
    _steer_arrays()
