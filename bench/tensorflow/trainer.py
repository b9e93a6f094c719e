"""One training job in a process of its own, which takes a step whenever it is told to.

TensorFlow takes its allocator once, so each thing to be compared needs a process.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from held import Watch, held_bytes


class Trainer:
    """`model` is a name in models.MODELS or a PDB file. `options` are spillway.enable's, or None
    for stock TensorFlow. `limit` caps the process's private memory, in bytes."""

    def __init__(
        self,
        model: str,
        mode: str,
        options: dict[str, Any] | None,
        *,
        full: bool = True,
        limit: int | None = None,
    ) -> None:
        request = {"model": model, "mode": mode, "options": options, "full": full}
        self._process = subprocess.Popen(
            [*(["prlimit", f"--data={limit}"] if limit else []), sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ, "CUDA_VISIBLE_DEVICES": ""},
        )
        self.ask(request)

    def ask(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"the training process ended with status {self._process.wait()}")
        return json.loads(answer)

    def step(self) -> Any:
        """Its seconds and loss, and the pool's statistics before and after."""
        return self.ask("step")

    def held_bytes(self) -> int:
        return held_bytes(self._process.pid)

    def watch(self) -> Watch:
        return Watch(self._process.pid)

    def __enter__(self) -> "Trainer":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate()


def _serve() -> None:
    setup = json.loads(input())
    if setup["options"] is not None:
        import spillway

        # A pool that waits for its turn is not to count as idle.
        spillway.enable(idle_ms=3_600_000, log="off", **setup["options"])

    import keras
    import models
    import reference

    def stats() -> object:
        return None if setup["options"] is None else asdict(spillway.stats())

    keras.utils.set_random_seed(1)
    if setup["model"] in models.MODELS:
        job = models.MODELS[setup["model"]](setup["full"])
    else:
        job = models.attention_over(models.read_atoms(Path(setup["model"])))
    step = models.make_step(job, setup["mode"])
    print("null", flush=True)

    for request in map(json.loads, sys.stdin):
        answer: object
        if request == "step":
            before, start = stats(), time.perf_counter()
            loss = step()
            seconds = time.perf_counter() - start
            answer = {"seconds": seconds, "loss": loss, "before": before, "after": stats()}
        elif request == "check":
            answer = reference.compare(job)
        else:
            spillway.trim()
            answer = stats()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
