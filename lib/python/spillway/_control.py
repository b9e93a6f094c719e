"""The public calls, and the state of Spillway in this process."""

from __future__ import annotations

from typing import Any

from . import _stats
from ._imports import when_imported
from ._native import TIERS, check, core
from ._options import Options, Size, Value, as_size
from ._tensorflow import Adapter

_options: Options | None = None
_adapter: Adapter | None = None


def enable(*, cpu: bool | None = None, **options: Value) -> None:
    global _options
    wanted = Options({"cpu": cpu, **options})
    wanted.try_out()
    _options = wanted
    when_imported("tensorflow", _attach)


def enable_from_environment() -> None:
    global _options
    if _options is None:
        _options = Options({})
        when_imported("tensorflow", _attach)


def _attach(tf: Any) -> None:
    global _adapter
    assert _options
    _adapter = Adapter(tf, _options, lambda: None)


def _pools() -> dict[str, int]:
    return _adapter.pools() if _adapter else {}


def stats(device: str | None = None) -> _stats.Stats:
    return _stats.read({k: v for k, v in _pools().items() if device in (None, k)})


def trim(*, evict: bool = False) -> None:
    for pool in _pools().values():
        check(core.spw_trim(pool, int(evict)))


def set_budget(
    *, vram: Size | None = None, ram: Size | None = None, disk: Size | None = None
) -> None:
    for tier, size in enumerate((vram, ram, disk)):
        for pool in _pools().values():
            if size is not None:
                check(core.spw_set_budget(pool, tier, as_size(TIERS[tier], size)))
