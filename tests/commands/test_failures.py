"""Each failure gets one message, a non-zero exit status, and leaves no partial file."""

import resource

import numpy as np
import pytest
from onnx import helper

from commands.command_models import save_model


@pytest.mark.parametrize("command", ["run", "profile", "routines", "compare", "info"])
def test_cut_off_or_damaged_model(refused, files, tmp_path, command):
    sound, model = files.dnn.read_bytes(), tmp_path / "model.dnn"
    model.write_bytes(sound[: len(sound) // 2])
    assert f"'{model}' is cut off" in refused(command, model, status=1)
    model.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    assert f"'{model}' is damaged" in refused(command, model, status=1)
    assert "No such file" in refused(command, tmp_path / "absent.dnn", status=1)


def test_wrong_input_shape(refused, files, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((1, 224, 224, 3), np.float32))
    message = refused("run", files.dnn, tmp_path / "x.npy", "--output", tmp_path / "out", status=1)
    assert all(part in message for part in ["'x'", "1x224x224x3", "3x224x224"])
    assert not (tmp_path / "out").exists()


def test_unsupported_operators(refused, tmp_path):
    nodes = [helper.make_node("Frobnicate", ["x"], ["t"]), helper.make_node("Twiddle", ["t"], ["y"])]
    model = save_model(tmp_path / "model.onnx", nodes, {"x": [1]}, {"y": [1]})
    message = refused("import-onnx", model, tmp_path / "model.dnn", status=1)
    assert "Frobnicate" in message
    assert "Twiddle" in message
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(
    ("descriptor", "culprit"),
    [("cpu/fsat", "'fsat'"), ("cpu:flaot16", "'flaot16'"), ("gpu", "'gpu'"), ("cpu@1..", "1.."), ("cpu@999", "999")],
)
def test_misspelt_descriptor(refused, files, tmp_path, descriptor, culprit):
    assert culprit in refused("run", files.dnn, "--routine", descriptor, "--output", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_failed_import_keeps_the_old_file(refused, files, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    output = tmp_path / "model.dnn"
    output.write_text("old")
    assert "can't write" in refused("import-onnx", files.onnx, output, status=1, preexec_fn=limit_file_size)
    assert "absent.txt" in refused("import-onnx", files.onnx, output, "--labels", tmp_path / "absent.txt", status=1)
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_text() == "old"


def test_import_overwrites_no_onnx_model(refused, files):
    assert "ONNX model" in refused("import-onnx", files.onnx, files.onnx, status=2)


def test_results_that_cannot_be_written(refused, softneuro_bin, files):
    command = ["sh", "-c", '"$@" > /dev/full', "sh", softneuro_bin]
    assert "No space left" in refused("info", files.dnn, status=1, command=command)
    assert "can't make the folder" in refused("run", files.dnn, files.x, "--output", files.x, status=1)


def test_wrong_command(softneuro, refused):
    assert "'rnu' is not a command" in refused("rnu", "model.dnn", status=2)
    assert "MODEL is required" in refused("run", status=2)
    assert "import-onnx" in softneuro(status=2).stderr
