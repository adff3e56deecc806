"""info, profile, routines, compare and the help."""

import json

import pytest


@pytest.mark.parametrize("command", ["import-onnx", "run", "profile", "routines", "compare", "info", "plugins"])
def test_help_has_examples(softneuro, command):
    assert f"\n  {command} " in softneuro("--help").stdout
    assert f"Examples:\n  softneuro {command} " in softneuro(command, "--help").stdout


def test_info(softneuro, as_json, files):
    report = as_json("info", files.with_presets)
    nets = {net["name"]: net for net in report["nets"]}
    assert nets.keys() == {"preprocess", "main", "postprocess"}
    assert nets["main"]["inputs"][0]["shape"] == [-1, 3, 224, 224]
    assert nets["main"]["weight_bytes"] == 4 * (16 * 27 + 16 + 16 * 9 + 24 * 16 + 10 * 24)
    layers = [(layer["index"], layer["type"]) for layer in nets["main"]["layers"]]
    assert layers[:3] == [(0, "source"), (1, "conv2"), (2, "relu")]
    assert report["labels"] == files.labels.read_text().splitlines()
    assert "?x3x224x224" in softneuro("info", files.onnx).stdout


def test_import_fixes_shapes(softneuro, as_json, files, tmp_path):
    softneuro("import-onnx", files.onnx, tmp_path / "fixed.dnn", "--shape", "x=2x3x224x224")
    assert as_json("info", tmp_path / "fixed.dnn")["nets"][0]["inputs"][0]["shape"] == [2, 3, 224, 224]


def test_profile_sums_by_type_and_writes_a_trace(softneuro, as_json, files, tmp_path):
    report = as_json("profile", files.dnn, "--loop", 3, "--trace", tmp_path / "trace.json")
    steps, types = report["steps"], {row["type"]: row for row in report["types"]}
    for rows in (steps, types.values()):
        assert sum(row["ms"] for row in rows) == pytest.approx(report["total_ms"])
        assert sum(row["share_percent"] for row in rows) == pytest.approx(100)
    assert types["conv2"]["steps"] == 2
    assert types["conv2"]["gflops"] > 0
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["type"] for step in steps]
    assert events[-1]["ts"] + events[-1]["dur"] == pytest.approx(report["total_ms"] * 1000)
    assert "GFLOP/s" in softneuro("profile", files.with_presets, files.picture).stdout


def test_routines_of_a_layer_type(as_json, refused):
    of_conv2 = as_json("routines", "conv2")
    assert of_conv2 == [row for row in as_json("routines") if row["layer_type"] == "conv2"]
    assert any("naive" in row["descriptor"] for row in of_conv2)
    assert "'conv22'" in refused("routines", "conv22", status=2)
    types = {row["name"]: row for row in as_json("routines", "--layer-types")}
    assert types["conv2"]["inputs"] == ["x", "weight", "bias?"]


def test_routines_of_a_model(softneuro, as_json, files):
    arguments = ["routines", files.dnn, "--routine", "cpu/naive@1"]
    (step,) = [step for step in as_json(*arguments) if 1 in step["layers"]]
    assert "naive" in step["routine"]
    assert [row["descriptor"] for row in step["candidates"] if row["chosen"]] == [step["routine"]]
    assert "chosen" in softneuro(*arguments).stdout


def test_compare(softneuro, as_json, files):
    rows = as_json("compare", files.with_presets, files.picture)
    assert {row["net"] for row in rows} == {"main"}
    assert rows[-1]["shape"] == [1, 10]
    assert all(row["relative_l2"] < 1e-5 for row in rows)
    assert all(row["max_error"] == 0 for row in as_json("compare", files.dnn, files.x, "--routine", "cpu/naive"))
    assert "relative L2" in softneuro("compare", files.onnx).stdout


def test_compare_sees_the_rounding_of_the_fast_routines(as_json, files):
    rows = as_json("compare", files.dnn, files.x)
    assert rows[-1]["relative_l2"] > 0
