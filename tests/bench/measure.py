"""Times the engines on one model: each in its own process, outputs checked first, then in interleaved rounds."""

import contextlib
import json
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bench.workload import EngineError, Workload, call, failure
from zoo.folder import SOFTNEURO

OURS, TUNED = "softneuro", "softneuro tuned"
START_UP_PEERS = ("onnxruntime", "openvino")
STARTS = 3  # fresh processes for each engine whose start-up is compared
REPLY_SECONDS = 600
# Looser than our own bound, so that a peer that approximates GELU, say, still competes. The report names those.
PEER_TOLERANCE = 1e-2

Report = dict[str, float]


@dataclass(frozen=True)
class Schedule:
    rounds: int
    seconds: float  # of timed runs, for each engine in each round
    loops: int | None  # a fixed count instead

    def loops_for(self, milliseconds: float) -> int:
        return self.loops or min(max(3, round(1000 * self.seconds / milliseconds)), 5000)


@dataclass
class Result:
    """One engine on one model. With a `problem`, the figures mean nothing."""

    problem: str | None = None
    error: float = 0
    starts_ms: list[float] = field(default_factory=list)  # load plus first result
    added_memory_mb: float = 0
    tune_seconds: float = 0
    rounds_ms: list[float] = field(default_factory=list)

    @property
    def start_ms(self) -> float:
        return statistics.median(self.starts_ms)

    @property
    def median_ms(self) -> float:
        return statistics.median(self.rounds_ms)


class Engine(Protocol):
    def start(self, output_folder: Path) -> Report:
        """Loads the model, runs it and writes its outputs."""

    def time(self, loops: int) -> Report: ...


class Ours:
    """A fresh process for every round."""

    def __init__(self, workload: Workload, threads: int, dnn: Path) -> None:
        inputs = [f"{name}={path}" for name, path in workload.inputs.items()]
        self.command = [str(SOFTNEURO), "run", str(dnn), "--net", "main", *inputs, "--threads", str(threads), "--json"]

    def start(self, output_folder: Path) -> Report:
        return self.time(1, "--output", str(output_folder))

    def time(self, loops: int, *options: str) -> Report:
        report: Report = json.loads(call([*self.command, "--loop", str(loops), *options], REPLY_SECONDS))
        return report


class Peer:
    """One process for all rounds, since loading is slow. It is stopped in between, because idle pools spin."""

    def __init__(self, workload: Workload, threads: int, name: str, cleanup: contextlib.ExitStack) -> None:
        self.model = workload.model_for(name)
        self.job = {"peer": name, "threads": threads, "inputs": workload.inputs, "outputs": workload.outputs}
        self.cleanup = cleanup

    def start(self, output_folder: Path) -> Report:
        read_into_page_cache(self.model, self.model.with_suffix(".bin"))
        job = json.dumps(self.job | {"model": str(self.model), "output_folder": str(output_folder)})
        self.log = output_folder / "log"
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "bench.worker", job]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        self.process = self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return self._reply()

    def time(self, loops: int) -> Report:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # the reply says what happened
            self.process.stdin.write(b"%d\n" % loops)
        return self._reply()

    def _reply(self) -> Report:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], REPLY_SECONDS)[0]:
            self.process.kill()
            raise EngineError(f"no result in {REPLY_SECONDS} seconds")
        line = self.process.stdout.readline()
        if not line:
            raise EngineError(failure(self.process.wait(), self.log.read_text(errors="replace")))
        self.process.send_signal(signal.SIGSTOP)
        report: Report = json.loads(line)
        return report


def read_into_page_cache(*paths: Path) -> None:
    for path in filter(Path.exists, paths):
        with path.open("rb") as file:
            while file.read(1 << 22):
                pass


def prepare_ours(workload: Workload, threads: int, scratch: Path, result: Result, tuned: bool) -> Ours:
    """Imports afresh, since the importer is part of what is measured."""
    dnn = scratch / "model.dnn"
    if not dnn.exists():
        call([SOFTNEURO, "import-onnx", workload.case.model, dnn])
    if not tuned:
        return Ours(workload, threads, dnn)
    shapes = [f"--shape={name}={shape}" for name, shape in workload.dynamic_shapes.items()]
    start = time.perf_counter()
    call([SOFTNEURO, "tune", dnn, scratch / "tuned.dnn", "--net", "main", "--threads", str(threads), *shapes])
    result.tune_seconds = time.perf_counter() - start
    return Ours(workload, threads, scratch / "tuned.dnn")


def start_checked(engine: Engine, workload: Workload, scratch: Path, result: Result) -> float:
    """Returns a first estimate of the latency."""
    output_folder = Path(tempfile.mkdtemp(dir=scratch))
    report = engine.start(output_folder)
    error = workload.error_of(output_folder)
    if error > max(workload.case.tolerance, 0 if isinstance(engine, Ours) else PEER_TOLERANCE):
        raise EngineError(f"wrong outputs (relative error {error:.2g})")
    result.error = error
    result.starts_ms.append(report["load_ms"] + report["first_run_ms"])
    result.added_memory_mb = report["added_memory_mb"]
    return report["median_ms"]


def measure(workload: Workload, threads: int, names: list[str], schedule: Schedule) -> dict[str, Result]:
    results = {name: Result() for name in names}
    with contextlib.ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=workload.folder)))
        running: list[tuple[Engine, Result, float]] = []
        for name, result in results.items():
            try:
                engine = (
                    prepare_ours(workload, threads, scratch, result, tuned=name == TUNED)
                    if name in (OURS, TUNED)
                    else Peer(workload, threads, name, cleanup)
                )
                running.append((engine, result, start_checked(engine, workload, scratch, result)))
            except EngineError as error:
                result.problem = str(error)

        for _ in range(schedule.rounds):
            for contender, result, estimate in running:
                try:
                    if not result.problem:
                        loops = schedule.loops_for(min([estimate, *result.rounds_ms]))
                        result.rounds_ms.append(contender.time(loops)["median_ms"])
                except EngineError as error:
                    result.problem = str(error)
            running = running[1:] + running[:1]  # no engine always goes first

        for name in [name for name in names if name in (OURS, *START_UP_PEERS)] * (STARTS - 1):
            with contextlib.ExitStack() as once:
                try:
                    if not results[name].problem:
                        dnn = scratch / "model.dnn"
                        engine = Ours(workload, threads, dnn) if name == OURS else Peer(workload, threads, name, once)
                        start_checked(engine, workload, scratch, results[name])
                except EngineError as error:
                    results[name].problem = str(error)
    return results
