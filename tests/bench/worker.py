"""A peer's process. It loads one model, writes the outputs, then times a run count for each line of stdin.

The argument is a JSON object. Each reply is a line of JSON with the keys of `softneuro run --loop N --json`.
"""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.peers import PEERS


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some engines print to stdout
    job = json.loads(sys.argv[1])
    load = PEERS[job["peer"]]()
    inputs = {name: np.load(path) for name, path in job["inputs"].items()}

    resident = memory_mb("VmRSS")
    start = time.perf_counter()
    loaded = load(Path(job["model"]), inputs, job["outputs"], job["threads"])
    report = {"load_ms": (time.perf_counter() - start) * 1000, "first_run_ms": milliseconds(loaded.run)}
    report["median_ms"] = milliseconds(loaded.run)
    report["added_memory_mb"] = memory_mb("VmHWM") - resident
    for index, output in enumerate(loaded.outputs()):
        np.save(Path(job["output_folder"]) / f"{index}.npy", output)
    print(json.dumps(report), file=replies, flush=True)

    for line in sys.stdin:
        loaded.run()  # wakes the threads and refills the caches
        median = statistics.median(milliseconds(loaded.run) for _ in range(int(line)))
        print(json.dumps({"median_ms": median}), file=replies, flush=True)
    os._exit(0)  # some engines crash while tearing down


if __name__ == "__main__":
    main()
