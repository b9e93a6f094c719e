"""Records one training step of each model, as a built-in workload of `spillway bench`.

Usage: record.py DIRECTORY
"""

import gzip
import os
import re
import sys
import tempfile
from pathlib import Path

from compare import MODELS
from trainer import Trainer


def live_blocks(lines: list[str]) -> list[str]:
    sizes = {}
    for command, *words in map(str.split, lines):
        if command == "alloc":
            sizes[words[0]] = words[1]
        elif command == "free":
            del sizes[words[0]]
    return [f"alloc {block} {size}" for block, size in sizes.items()]


def record(model: str) -> str:
    with tempfile.NamedTemporaryFile("r") as file:
        with Trainer(model, "graph", {"trace": file.name}) as trainer:
            acquires = [trainer.step()["before"]["acquires"] for _ in range(3)]
        lines = [line for line in file.read().splitlines() if line and line[0] != "#"]
    leases = [i for i, line in enumerate(lines) if line.startswith(("op ", "acquire "))]
    start = leases[acquires[-1]]
    length = acquires[-1] - acquires[-2]
    before = live_blocks(lines[:start])
    # The lasting blocks are freed at exit, after the step's last op.
    lasting = {f"free {line.split()[1]}" for line in before}
    last_op = leases[acquires[-1] + length - 1]
    step = lines[start:last_op] + [line for line in lines[last_op:] if line not in lasting]
    text = "\n".join(["version 1", *before, "step", *step, ""])
    # Two digits of each time are all that would repeat.
    time = re.compile(r"^(op |release \d+ )(\d\d)(\d*)", re.MULTILINE)
    return time.sub(lambda found: found[1] + found[2] + "0" * len(found[3]), text)


def main() -> None:
    os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    for model in MODELS:
        packed = gzip.compress(record(model).encode(), mtime=0)
        Path(sys.argv[1], f"{model}.trace.gz").write_bytes(packed)


if __name__ == "__main__":
    main()
