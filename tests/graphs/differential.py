"""Checks random graphs against ONNX Runtime, both optimised and on the naive routines with every tensor kept.

PYTHONPATH=models:tests python -m graphs.differential --count 20000
"""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from graphs.builder import Case
from graphs.patterns import generate
from model_cases import Array, run_onnxruntime

TOLERANCE = 2e-4  # of the tensor's largest magnitude, or of 1


def first_difference(names: Sequence[str], actual: Sequence[Array], expected: dict[str, Array]) -> str | None:
    for name, value in zip(names, actual, strict=True):
        reference = expected[name]
        if (value.dtype, value.shape) != (reference.dtype, reference.shape):
            return f"{name} is {value.dtype} {value.shape}, not {reference.dtype} {reference.shape}"
        error = np.abs(value - reference).max() / max(np.abs(reference).max(), 1)
        if not error <= TOLERANCE:
            return f"{name} is off by {error:.2g}"
    return None


def check(seed: int, command: Path, options: Sequence[str] = (), keep: Path | None = None) -> str | None:
    """What is wrong with this seed's graph, if anything. Its files are then copied to `keep`."""
    builder, outputs = generate(seed)
    inner = [name for name in builder.node_outputs() if name not in outputs]
    expected = dict(zip(outputs + inner, run_onnxruntime(builder.model(*outputs, *inner), builder.feeds), strict=True))
    fetches = [word for name in inner for word in ("--fetch", name)]
    runs = {"naive": (outputs + inner, ["--routine", "cpu/naive", *fetches]), "optimised": (outputs, list(options))}
    with tempfile.TemporaryDirectory() as folder:
        case = Case(command, Path(folder), builder.model(*outputs), builder.feeds)
        for label, (names, arguments) in runs.items():
            try:
                results = case.run(*arguments)
                problem = first_difference(names, results, expected)
            except RuntimeError as error:
                problem = str(error)
            if problem is not None:
                if keep is not None:
                    shutil.copytree(folder, keep / str(seed), dirs_exist_ok=True)
                return f"seed {seed}, {label}: {problem}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first graph; the others count up from it")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--options", type=shlex.split, default=[], help="for the optimised run: --options='--threads 1'"
    )
    parser.add_argument("--keep", type=Path, help="a folder for the models and inputs of the graphs that differ")
    arguments = parser.parse_args()
    command = Path(os.environ.get("SOFTNEURO_BIN", "build/release/bin/softneuro")).resolve()
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    failures = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        task = partial(check, command=command, options=arguments.options, keep=arguments.keep)
        for problem in filter(None, pool.map(task, seeds, chunksize=10)):
            failures += 1
            print(problem, flush=True)
    print(f"{failures} of {arguments.count} graphs differ")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
