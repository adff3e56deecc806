""".npy and .pb files, through a model that returns its input."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

from commands.command_models import save_model

TYPES = ["f4", "f8", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", ml_dtypes.bfloat16]


def identity(folder, dtype):
    node = helper.make_node("Identity", ["x"], ["y"])
    onnx_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return save_model(folder / "identity.onnx", [node], {"x": None}, {"y": None}, dtype=onnx_type)


@pytest.fixture
def assert_passes_through(softneuro, tmp_path):
    def check(file, expected):
        softneuro("run", identity(tmp_path, expected.dtype), file, "--output", tmp_path / "out")
        result = np.load(tmp_path / "out/0.npy")
        if expected.dtype == ml_dtypes.bfloat16:
            assert b"'<V2'" in (tmp_path / "out/0.npy").read_bytes()
            result = result.view(ml_dtypes.bfloat16)
        np.testing.assert_array_equal(result, expected, strict=True)

    return check


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_in_both_axis_and_byte_orders(assert_passes_through, tmp_path, dtype):
    array = (np.arange(24).reshape(2, 3, 4) % 7 * 17).astype(dtype)
    variants = [array, np.asfortranarray(array)]
    if dtype != ml_dtypes.bfloat16:
        variants.append(array.astype(array.dtype.newbyteorder(">"), order="F"))
    for variant in variants:
        np.save(tmp_path / "x.npy", variant)
        assert_passes_through(tmp_path / "x.npy", array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (2, 0, 3)])
def test_every_version_with_scalars_and_empty_arrays(assert_passes_through, tmp_path, version, shape):
    array = np.full(shape, 1.5, np.float32)
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_passes_through(tmp_path / "x.npy", array)


def test_onnx_tensor(assert_passes_through, tmp_path):
    array = np.arange(6, dtype=np.int64).reshape(2, 3)
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    assert_passes_through(tmp_path / "x.pb", array)


def test_float64_is_converted_with_a_note(softneuro, tmp_path):
    np.save(tmp_path / "x.npy", [0.1, 2.0])
    process = softneuro("run", identity(tmp_path, "f4"), tmp_path / "x.npy", "--output", tmp_path)
    assert "converted to float32" in process.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "0.npy"), np.float32([0.1, 2.0]), strict=True)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(2, np.complex64), "'c8' is not supported"),
        (np.array([None]), "'O' is not supported"),
        (np.zeros(2, [("a", "f4")]), "structured"),
    ],
)
def test_other_types_are_refused(refused, tmp_path, array, cause):
    np.save(tmp_path / "x.npy", array)
    assert cause in refused("run", identity(tmp_path, "f4"), tmp_path / "x.npy", status=1)


def test_damaged_files_are_refused(refused, tmp_path):
    model, file = identity(tmp_path, "f4"), tmp_path / "x.npy"
    np.save(file, np.zeros((2, 3), np.float32))
    sound = file.read_bytes()
    truncations = [sound[:size] for size in range(0, len(sound), 7)]
    shapes = [b"(-2, 3), }        ", b"(9999999999999,) }", b"(2, x), }         ", b"(2, 3             "]
    for content in truncations + [sound.replace(b"(2, 3), }         ", shape) for shape in shapes]:
        file.write_bytes(content)
        assert f"can't read '{file}'" in refused("run", model, file, status=1)
