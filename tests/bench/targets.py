"""The ratios that the benchmark reports, and the targets that they are held to."""

import statistics
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

from bench.measure import OURS, START_UP_PEERS, TUNED, Result
from bench.peers import PEERS
from model_cases import DATA_CASES
from zoo.folder import SUITE, WIDE

WIDE_SET = (*DATA_CASES, *WIDE)


@dataclass(frozen=True)
class Row:
    """Every engine's result for one model and thread count."""

    model: str
    threads: int
    results: dict[str, Result]

    def best(self, figure: str, engines: Collection[str]) -> float | None:
        """The least value among those of `engines` that gave a result."""
        results = (result for name, result in self.results.items() if name in engines and not result.problem)
        return min((getattr(result, figure) for result in results), default=None)

    def ratio(self, figure: str, above: Collection[str], below: Collection[str]) -> float | None:
        numerator, denominator = self.best(figure, above), self.best(figure, below)
        return numerator / denominator if numerator and denominator else None

    def speedup(self, ours: str = OURS, peers: Collection[str] = tuple(PEERS)) -> float | None:
        return self.ratio("median_ms", peers, [ours])

    def start_speedup(self) -> float | None:
        return self.ratio("start_ms", START_UP_PEERS, [OURS])

    def memory_share(self) -> float | None:
        return self.ratio("added_memory_mb", [OURS], START_UP_PEERS)


Figure = Callable[[Row], float | None]


@dataclass(frozen=True)
class Target:
    title: str
    models: Collection[str]
    engines: Collection[str]  # without all of these in the run, there is no verdict
    figure: Figure
    summary: Callable[[list[float]], float]
    bound: float
    at_most: bool = False
    isa: str | None = None


def _targets() -> Iterator[Target]:
    mean = statistics.geometric_mean
    tuned = partial(Row.speedup, ours=TUNED)
    yield Target("Suite, tuned: mean speed-up", SUITE, PEERS, tuned, mean, 1.4)
    yield Target("Suite, tuned: least speed-up", SUITE, PEERS, tuned, min, 1.05)
    slowdown = partial(Row.speedup, ours=TUNED, peers=[OURS])
    yield Target("Suite: mean untuned time / tuned time", SUITE, [], slowdown, mean, 1.1, at_most=True)
    yield Target("Wide set, untuned: mean speed-up", WIDE_SET, PEERS, Row.speedup, mean, 1.2)
    yield Target("Wide set, untuned: least speed-up", WIDE_SET, PEERS, Row.speedup, min, 0.95)
    level = partial(Row.speedup, peers=["onnxruntime"])
    first_models = ("resnet18", "resnet50", "mobilenetv2")
    yield Target("ResNets and MobileNetV2: least speed-up over ONNX Runtime", first_models, [], level, min, 1 / 1.1)
    avx2 = partial(Row.ratio, figure="median_ms", above=["openvino"], below=[OURS, TUNED])
    yield Target("Suite, AVX2 only: mean speed-up over OpenVINO", SUITE, [], avx2, mean, 1.3, isa="avx2")
    yield Target("Suite: mean start-up speed-up", SUITE, START_UP_PEERS, Row.start_speedup, mean, 3)
    yield Target("Suite: mean share of memory", SUITE, START_UP_PEERS, Row.memory_share, mean, 0.7, at_most=True)
    tuning = partial(Row.best, figure="tune_seconds", engines=[TUNED])
    yield Target("Seconds to tune ResNet-50", ["resnet50"], [], tuning, max, 30, at_most=True)


@dataclass(frozen=True)
class Verdict:
    title: str
    threads: int
    value: float
    bound: str
    status: str


def verdicts(rows: list[Row], isa: str | None) -> Iterator[Verdict]:
    """One for each target and thread count that the rows bear on."""
    for target in (target for target in _targets() if target.isa == isa):
        for threads in sorted({row.threads for row in rows}):
            chosen = [row for row in rows if row.threads == threads and row.model in target.models]
            values = [value for row in chosen if (value := target.figure(row)) is not None]
            if not values:
                continue
            value = target.summary(values)
            if len(values) < len(target.models):
                status = f"incomplete: {len(values)} of {len(target.models)} models"
            elif not set(target.engines) <= set(chosen[0].results):
                status = "incomplete: peers left out"
            else:
                status = "met" if (value <= target.bound if target.at_most else value >= target.bound) else "missed"
            yield Verdict(target.title, threads, value, f"{'≤' if target.at_most else '≥'} {target.bound:.3g}", status)
