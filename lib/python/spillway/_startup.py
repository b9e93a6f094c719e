"""What SPILLWAY_ENABLE does as Python starts: it only waits for NumPy or TensorFlow."""

import os
import sys

from ._imports import when_imported

_started = False


def start() -> None:
    global _started
    if _started:
        return
    _started = True
    text = os.environ.get("SPILLWAY_ENABLE", "").strip()
    if text.lower() in ("1", "on", "true", "yes"):
        when_imported("numpy", _enable)
        when_imported("tensorflow", _enable)
    elif text.lower() not in ("", "0", "off", "false", "no"):
        sys.stderr.write(
            f'spillway: warning: SPILLWAY_ENABLE: "{text}" is not accepted; give 1 or 0\n'
        )


def _enable(_module: object) -> None:
    from ._control import enable_from_environment

    enable_from_environment()
