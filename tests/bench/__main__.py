"""Times SoftNeuro beside ONNX Runtime, OpenVINO, ncnn and MNN in float32, and prints Markdown tables."""

import argparse
import contextlib
import importlib.metadata
import json
import os
import platform
import re
import sys
from dataclasses import asdict
from pathlib import Path

from bench import report
from bench.measure import OURS, TUNED, Schedule, measure
from bench.peers import PEERS
from bench.targets import WIDE_SET, Row, verdicts
from bench.workload import Workload
from model_cases import DATA_CASES, Case, zoo_case
from zoo.folder import SUITE, Entry

GROUPS = {"suite": SUITE, "wide": WIDE_SET}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def thread_counts(text: str) -> list[int]:
    return sorted({positive(count) for count in text.split(",")})


def peer_names(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(PEERS)}, or none")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=["suite"], metavar="MODEL", help="a model's name, suite (the default) or wide")
    add("--threads", type=thread_counts, default=[1, 2], metavar="N,...", help="default: 1,2")
    add("--peers", type=peer_names, metavar="NAME,...", help=f"default: {','.join(PEERS)}")
    add("--tuned", action="store_true", help="also tune each model and time the result")
    add("--isa", choices=["avx2"], help="hold SoftNeuro and OpenVINO to this instruction set, and drop the other peers")
    add("--rounds", type=positive, default=5, help="default: %(default)s")
    add("--seconds", type=float, default=0.15, help="of runs for each engine in each round (default: %(default)s)")
    add("--loop", type=positive, metavar="N", help="a fixed count of runs in each round instead")
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speeds")
    arguments = parser.parse_args()
    if arguments.peers is None:
        arguments.peers = ["openvino"] if arguments.isa else list(PEERS)
    if arguments.isa and set(arguments.peers) - {"openvino"}:
        parser.error("of the peers, only openvino can be held to an instruction set")
    return arguments


def find_cases(words: list[str]) -> list[Case]:
    names = dict.fromkeys(name for word in words for name in GROUPS.get(word, (word,)))
    if missing := [name for name in names if name not in DATA_CASES and not Entry(name).exists]:
        sys.exit(f"not in the zoo folder; export with: ./dev zoo {' '.join(missing)}")
    cases = [DATA_CASES.get(name) or zoo_case(name) for name in names]
    for case in cases:
        if not case.model.exists():
            print(f"skipping {case.name}: {case.model} is absent", file=sys.stderr)
    return [case for case in cases if case.model.exists()] or sys.exit("no model to time")


def describe_setup(peers: list[str], isa: str | None) -> str:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    parts = [f"{processors[0]}, {len(os.sched_getaffinity(0))} CPUs" + (f", held to {isa}" if isa else "")]
    for peer in peers:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            parts.append(f"{peer} {importlib.metadata.version(peer)}")
    return "; ".join(parts) + "."


def main() -> None:
    arguments = parse_arguments()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if arguments.isa:
        os.environ |= {"SOFTNEURO_PLUGINS": arguments.isa, "ONEDNN_MAX_CPU_ISA": arguments.isa.upper()}
    ours = [OURS, TUNED] if arguments.tuned else [OURS]
    schedule = Schedule(arguments.rounds, arguments.seconds, arguments.loop)

    rows = []
    for case in find_cases(arguments.models):
        workload = Workload(case)
        for threads in arguments.threads:
            rows.append(Row(case.name, threads, measure(workload, threads, ours + arguments.peers, schedule)))
            print(f"{case.name} at {threads}: {report.times(rows[-1].speedup(ours[-1]))}", file=sys.stderr)

    setup = describe_setup(arguments.peers, arguments.isa)
    judged = list(verdicts(rows, arguments.isa))
    print(setup, *report.sections(rows, judged), sep="\n\n")
    if arguments.json:
        figures = {"setup": setup, "rows": list(map(asdict, rows)), "targets": list(map(asdict, judged))}
        arguments.json.write_text(json.dumps(figures, indent=1) + "\n")
    if arguments.chart:
        report.draw_chart(rows, arguments.chart)
    if any(row.results[name].problem for row in rows for name in ours):
        sys.exit("SoftNeuro gave no result, or a wrong one, for some models")


if __name__ == "__main__":
    main()
