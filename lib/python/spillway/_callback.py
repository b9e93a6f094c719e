"""The Keras callback. Importing this module imports Keras."""

from __future__ import annotations

import importlib
import os
import time
from typing import TYPE_CHECKING, Any

from ._control import stats

if TYPE_CHECKING or os.environ.get("TF_USE_LEGACY_KERAS") not in ("1", "true", "True"):
    from keras.callbacks import Callback
else:
    from tf_keras.callbacks import Callback

_MIB = 1 << 20
_BATCH_PERIOD_S = 0.05  # the progress bar is redrawn no more often


class KerasCallback(Callback):  # type: ignore[misc]
    """Adds paging to the logs of `fit`, and so to the progress bar and the history.

    The entries are `vram_mib` (with a GPU), `ram_mib` and `disk_mib`, which are held now;
    `paged_mib`, moved into and out of the fastest tier in this epoch; and `stall_s`, the seconds
    that threads have waited for that. They reach TensorBoard through its own callback, if that
    comes later in the list, or else through `log_dir`.
    """

    async_safe = True

    def __init__(self, log_dir: str | os.PathLike[str] | None = None) -> None:
        super().__init__()
        self._log_dir = log_dir
        self.on_epoch_begin(0)

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._start = self._latest = stats()
        self._read_at = 0.0

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if time.monotonic() - self._read_at > _BATCH_PERIOD_S:
            self._latest, self._read_at = stats(), time.monotonic()
        if logs is not None:
            logs.update(self._figures())

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._latest = stats()
        figures = self._figures()
        if logs is not None:
            logs.update(figures)
        if self._log_dir is not None:
            summary = importlib.import_module("tensorflow").summary
            if epoch == 0 or not hasattr(self, "_writer"):
                self._writer = summary.create_file_writer(os.path.join(self._log_dir, "spillway"))
            with self._writer.as_default(step=epoch):
                for name, value in figures.items():
                    summary.scalar(f"spillway/{name}", value)
            self._writer.flush()

    def _figures(self) -> dict[str, float]:
        now, start = self._latest, self._start
        on_gpu = any(device.startswith("GPU") for device in now.devices)
        fast, fast_before = (now.vram, start.vram) if on_gpu else (now.ram, start.ram)
        moved = fast.bytes_in + fast.bytes_out - fast_before.bytes_in - fast_before.bytes_out
        return {
            **({"vram_mib": now.vram.held_bytes / _MIB} if on_gpu else {}),
            "ram_mib": now.ram.held_bytes / _MIB,
            "disk_mib": now.disk.held_bytes / _MIB,
            "paged_mib": moved / _MIB,
            "stall_s": (now.stall_ns - start.stall_ns) / 1e9,
        }
