import os
import pty
import shutil
import signal
import subprocess

import numpy as np
import pytest


def test_tunes_in_place_and_keeps_the_results(softneuro, as_json, files, tmp_path):
    model = shutil.copy(files.dnn, tmp_path / "model.dnn")
    report = as_json("tune", model, model, files.x, "--threads", 1)
    assert 0 < report["after_ms"] <= report["before_ms"]
    assert report["exact"]
    assert bool(report["changes"]) == (report["after_ms"] < report["before_ms"])

    (tuning,) = as_json("info", model)["tunings"]
    assert (tuning["threads"], tuning["input_shapes"]) == (1, [[1, 3, 224, 224]])
    assert tuning["choices"]
    assert softneuro("run", model, files.x, "--threads", 1, "--output", tmp_path).stderr == ""
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), files.reference["logits"], atol=1e-4)
    assert "the defaults apply" in softneuro("run", model, files.x, "--threads", 2).stderr


def test_takes_onnx_and_a_shape(softneuro, as_json, files, tmp_path):
    printed = softneuro("tune", files.onnx, tmp_path / "out.dnn", "--shape", "x=2x3x224x224", "--threads", 1).stdout
    assert "ms before" in printed.splitlines()[-1]
    assert as_json("info", tmp_path / "out.dnn")["tunings"][0]["input_shapes"] == [[2, 3, 224, 224]]


@pytest.mark.parametrize("net", [[], ["--net", "main"]])
def test_tuning_applies_with_and_without_preprocessing(softneuro, files, tmp_path, net):
    model = tmp_path / "out.dnn"
    softneuro("tune", files.with_presets, model, "--threads", 1, *net)
    assert softneuro("run", model, files.picture, "--threads", 1).stderr == ""
    assert softneuro("run", model, files.x, "--net", "main", "--threads", 1).stderr == ""


def test_shows_progress_on_a_terminal_and_survives_an_interrupt(softneuro_bin, files, tmp_path):
    model = shutil.copy(files.dnn, tmp_path / "model.dnn")
    reader, terminal = pty.openpty()
    command = [softneuro_bin, "tune", model, model, "--shape", "x=32x3x224x224"]
    with subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"timing" not in shown:
            shown += os.read(reader, 1024)
        process.terminate()
    os.close(reader)
    assert process.returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == [model]
    assert model.read_bytes() == files.dnn.read_bytes()


@pytest.mark.parametrize(
    ("output", "options", "status", "cause"),
    [
        ("out.dnn", ["--net", "preprocess"], 2, "only the Net 'main'"),
        ("out.dnn", ["--routine", "gpu"], 2, "no plugin offers"),
        ("out.onnx", [], 2, "a .dnn file"),
        ("absent/out.dnn", [], 1, "no such folder"),
    ],
)
def test_refuses_a_wrong_call(refused, files, tmp_path, output, options, status, cause):
    assert cause in refused("tune", files.dnn, tmp_path / output, files.x, *options, status=status)
    assert not list(tmp_path.iterdir())
