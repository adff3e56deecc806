"""The benchmark's arithmetic and its refusal to time wrong outputs."""

import numpy as np
import onnx
import pytest

from bench import workload
from bench.measure import OURS, TUNED, Result, Schedule, measure
from bench.peers import PEERS
from bench.targets import Row, verdicts
from model_cases import Case
from zoo.folder import SUITE


def row(model, tuned_ms):
    results = {peer: Result(starts_ms=[1], rounds_ms=[30]) for peer in PEERS}
    results["openvino"] = Result(starts_ms=[1], rounds_ms=[12, 99, 11])
    results["ncnn"] = Result(problem="wrong outputs", rounds_ms=[1])
    return Row(model, 1, results | {OURS: Result(starts_ms=[1], rounds_ms=[8]), TUNED: Result(rounds_ms=[tuned_ms])})


def statuses(rows):
    return {verdict.title: verdict.status for verdict in verdicts(rows, isa=None)}


def test_speedup_is_over_the_fastest_peer_that_gave_a_result():
    assert row("resnet18", 6).speedup() == 1.5


def test_one_slow_model_misses_the_floor_though_the_mean_is_met():
    judged = statuses([row(model, 12 if model == "vgg16" else 6) for model in SUITE])
    assert judged["Suite, tuned: mean speed-up"] == "met"
    assert judged["Suite, tuned: least speed-up"] == "missed"
    assert judged["Suite: mean untuned time / tuned time"] == "missed"


def test_part_of_the_suite_gets_no_verdict():
    assert statuses([row("resnet18", 6)])["Suite, tuned: mean speed-up"] == "incomplete: 1 of 9 models"


@pytest.fixture
def small_workload(softneuro_bin, pytestconfig, tmp_path, monkeypatch):
    monkeypatch.setattr(workload, "ZOO", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath / "tests"))
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[N, 4] x) => (float[N, 4] y) { y = Exp(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "exp.onnx")
    return workload.Workload(Case("exp", tmp_path / "exp.onnx", lambda: [np.ones((2, 4), np.float32)]))


def test_every_engine_is_timed_in_every_round(small_workload):
    for result in measure(small_workload, 1, [OURS, "onnxruntime"], Schedule(3, 0, 2)).values():
        assert result.problem is None
        assert len(result.rounds_ms) == 3


def test_wrong_outputs_are_not_timed(small_workload):
    np.save(small_workload.folder / "expected/0.npy", np.ones((2, 4), np.float32))
    for result in measure(small_workload, 1, [OURS, "onnxruntime"], Schedule(3, 0, 2)).values():
        assert result.problem.startswith("wrong outputs")
        assert not result.rounds_ms
