"""Times import, planning and one run of chains of 2,000 and 20,000 nodes. The ratio should be near 10, not 100.

PYTHONPATH=models:tests python -m graphs.scaling
"""

import os
import resource
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from graphs.builder import Builder, Case

Link = Callable[[Builder, str], str]
WEIGHT = np.eye(2, dtype=np.float32)
LINKS: dict[str, Link] = {
    "relu": lambda b, x: b.node("Relu", x),
    "identity": lambda b, x: b.node("Identity", x),
    "add to the input": lambda b, x: b.node("Add", x, "x0"),
    "transpose": lambda b, x: b.node("Transpose", x),
    "concat, slice": lambda b, x: b.node("Slice", b.node("Concat", x, x, axis=1), [1], [3], [1]),
    "conv, mul, relu": lambda b, x: b.node("Relu", b.node("Mul", b.node("Conv", x, WEIGHT[..., None, None]), 0.9)),
    "matmul, add, silu": lambda b, x: b.node(
        "Mul", x, b.node("Sigmoid", b.node("Add", b.node("MatMul", x, WEIGHT), 1.0))
    ),
}


def processor_seconds(link: Link, node_count: int) -> float:
    builder = Builder()
    y = builder.input(np.full((1, 2, 2, 2), 0.5, np.float32))
    while len(builder.graph.node) < node_count:
        y = link(builder, y)
    command = Path(os.environ.get("SOFTNEURO_BIN", "build/release/bin/softneuro"))
    with tempfile.TemporaryDirectory() as folder:
        case = Case(command, Path(folder), builder.model(y), builder.feeds)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        case.run("--threads", "1")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    for name, link in LINKS.items():
        short, long = (processor_seconds(link, count) for count in (2_000, 20_000))
        print(f"{name:20} {short:7.3f} s {long:7.3f} s {long / short:6.1f}x")
