import shutil

import numpy as np
import pytest
from onnx import helper

from commands.command_models import save_model


@pytest.fixture
def subtraction(tmp_path):
    """In tmp_path: a model of a - b, and files that hold 5 and 3."""
    np.save(tmp_path / "five.npy", np.float32([[5]]))
    np.save(tmp_path / "three.npy", np.float32([[3]]))
    shape = ["batch", "length"]
    node = helper.make_node("Sub", ["a", "b"], ["y"])
    return save_model(tmp_path / "sub.onnx", [node], {"a": shape, "b": shape}, {"y": shape})


@pytest.mark.parametrize("kind", ["onnx", "dnn"])
def test_outputs_and_fetched_tensors_match_the_reference(softneuro, files, tmp_path, kind):
    softneuro("run", getattr(files, kind), files.x, "--fetch", "first", "--fetch", "pooled", "--output", tmp_path)
    for index, name in enumerate(["logits", "first", "pooled"]):
        np.testing.assert_allclose(np.load(tmp_path / f"{index}.npy"), files.reference[name], atol=1e-5, rtol=1e-4)


def test_summary_describes_the_output(softneuro, as_json, files):
    logits = files.reference["logits"]
    (summary,) = as_json("run", files.dnn, files.x)["outputs"]
    assert (summary["name"], summary["dtype"], summary["shape"]) == ("logits", "float32", [1, 10])
    expected = [logits.min(), logits.max(), logits.mean(), *logits[0, :8]]
    found = [summary["min"], summary["max"], summary["mean"], *summary["first_values"]]
    assert found == pytest.approx(expected, abs=1e-4)
    assert softneuro("run", files.dnn, files.x).stdout.splitlines()[1].split()[:3] == ["logits", "float32", "1x10"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["five.npy", "three.npy"], 2),
        (["b=five.npy", "a=three.npy"], -2),
        (["five.npy", "a=three.npy"], -2),
        (["--routine", "cpu", "five.npy", "--routine", "cpu/naive", "three.npy"], 2),
    ],
)
def test_files_go_to_inputs_by_name_or_in_order(as_json, subtraction, tmp_path, arguments, expected):
    assert as_json("run", subtraction, *arguments, cwd=tmp_path)["outputs"][0]["first_values"] == [expected]


def test_paths_may_hold_equals_signs_and_spaces(as_json, subtraction, tmp_path):
    shutil.copy(tmp_path / "five.npy", tmp_path / "b=5 copy.npy")
    shutil.copy(tmp_path / "three.npy", tmp_path / "lr=0.3.npy")
    report = as_json("run", subtraction, "b=5 copy.npy", "b=lr=0.3.npy", cwd=tmp_path)
    assert report["outputs"][0]["first_values"] == [2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["five.npy"], "no file is given for input 'b'"),
        (["five.npy"] * 3, "no input is left"),
        (["c=five.npy", "three.npy"], "no input 'c'"),
        (["a=five.npy", "a=three.npy"], "given twice"),
        ([], "--shape"),
        (["--shape", "a=1x"], "--shape takes"),
        (["--shape", "a=4"], "not 4"),
        (["--shape", "c=1x4"], "no input 'c'"),
        (["--loop", "0"], "--loop"),
        (["--threads", "two"], "--threads"),
        (["--verbose"], "--verbose"),
        (["five.npy", "three.npy", "--net", "mian"], "mian"),
        (["five.npy", "three.npy", "--fetch", "z"], "'z'"),
    ],
)
def test_wrong_calls(refused, subtraction, tmp_path, arguments, cause):
    assert cause in refused("run", subtraction, *arguments, status=2, cwd=tmp_path)


def test_random_input_is_seeded_and_announced(softneuro, subtraction):
    first, second = (softneuro("run", subtraction, "--shape", "a=2x7") for _ in range(2))
    assert "input 'b' is seeded random data (float32 2x7)" in first.stderr
    assert first.stdout == second.stdout


def test_loop_reports_times_and_memory(as_json, files):
    report = as_json("run", files.dnn, "--loop", 7, "--threads", 1)
    assert (report["runs"], report["threads"]) == (7, 1)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert min(report["load_ms"], report["first_run_ms"]) > 0
    assert 0 < report["added_memory_mb"] < report["peak_memory_mb"]


def test_picture_gives_the_top_five_with_labels(softneuro, as_json, files, tmp_path):
    softneuro("run", files.with_presets, files.picture, "--net", "preprocess", "--output", tmp_path)
    softneuro("run", files.with_presets, tmp_path / "0.npy", "--net", "main", "--output", tmp_path)
    exponentials = np.exp(np.load(tmp_path / "0.npy")[0])
    top = np.argsort(-exponentials)[:5]
    predictions = as_json("run", files.with_presets, files.picture)["predictions"]
    assert [(row["class"], row["label"]) for row in predictions] == [(index, f"kind {index}") for index in top]
    assert [row["score"] for row in predictions] == pytest.approx(exponentials[top] / exponentials.sum(), abs=1e-5)
    assert softneuro("run", files.with_presets, files.picture).stdout.splitlines()[1].endswith(f"kind {top[0]}")


@pytest.mark.parametrize("count", [0, 2])
def test_boxes_are_printed(softneuro, as_json, tmp_path, count):
    weights = {"b": np.float32([[1, 2, 3, 4], [5, 6, 7, 8]]), "s": np.float32([0.75, 0.5]), "c": np.int64([3, 1])}
    outputs = {"boxes": None, "scores": None, "classes": None}
    nodes = [helper.make_node("Identity", [name[0]], [name]) for name in outputs]
    weights = {name: array[:count] for name, array in weights.items()}
    model = save_model(tmp_path / "boxes.onnx", nodes, {}, outputs, weights, dtype=0)
    expected = [{"score": 0.75, "class": 3, "box": [1, 2, 3, 4]}, {"score": 0.5, "class": 1, "box": [5, 6, 7, 8]}]
    assert as_json("run", model)["predictions"] == expected[:count]
    assert ("5.0, 6.0, 7.0, 8.0" if count else "nothing found") in softneuro("run", model).stdout


def test_folder_runs_past_a_bad_picture_and_stray_files(softneuro, as_json, files, tmp_path):
    folder = tmp_path / "my pictures"
    (folder / "inner.png").mkdir(parents=True)
    for name in ["a.png", "c=1.PNG", "d"]:
        shutil.copy(files.picture, folder / name)
    for name in ["b.png", "notes.txt", "._a.png"]:
        (folder / name).write_text("not a picture")

    process = softneuro("run", files.with_presets, folder, "--output", tmp_path / "out", status=1)
    assert "[4/4]" in process.stderr
    assert "1 of 4 pictures failed" in process.stderr
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/0.npy")) == ["a.png", "c=1.PNG", "d"]

    good, bad = as_json("run", files.with_presets, folder / "a.png", folder / "b.png", status=1)
    assert good["predictions"] == as_json("run", files.with_presets, files.picture)["predictions"]
    assert "b.png" in bad["error"]


def test_the_wrong_kind_of_input_says_what_to_do(refused, files, tmp_path):
    assert "--preprocess" in refused("run", files.dnn, files.picture, status=2)
    assert "--preprocess" in refused("run", files.dnn, files.picture, files.picture, status=2)
    assert "--net main" in refused("run", files.with_presets, files.x, status=2)
    assert "no JPEG or PNG" in refused("run", files.with_presets, tmp_path, status=1)
    assert "not a .npy" in refused("run", files.with_presets, files.labels, status=1)
    assert "No such file" in refused("run", files.with_presets, tmp_path / "absent.jpg", status=1)
