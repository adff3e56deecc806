"""The ONNX file itself: encodings, functions, external data, and what is refused."""

import random

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper

from graphs.builder import Builder

X = np.float32([1, -2, 3])


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17, "my": 1]> {text}')


def function(text, overload=""):
    return f'<domain: "my", overload: "{overload}", opset_import: ["": 17, "my": 1]> {text}\n'


def model_of_initializer(tensor):
    b = Builder()
    (b.graph.initializer if isinstance(tensor, TensorProto) else b.graph.sparse_initializer).append(tensor)
    return b.model(b.node("Identity", "w"))


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("code", [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16])
def test_initializer_encodings(case, code, raw):
    values = np.array([[0, 1, -1], [100, -100, 7]]).astype(helper.tensor_dtype_to_np_dtype(code))
    tensor = helper.make_tensor("w", code, values.shape, values.tobytes() if raw else values, raw)
    [actual] = case(model_of_initializer(tensor), {}).run()
    assert (actual.shape, actual.tobytes()) == (values.shape, values.tobytes())


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]], [1, 6], [[0, 3], [1, 2]], [-1, 5]])
def test_sparse_initializer(case, indices):
    values = onnx.numpy_helper.from_array(X[:2], "w")
    sparse = helper.make_sparse_tensor(values, onnx.numpy_helper.from_array(np.array(indices)), [2, 3])
    saved = case(model_of_initializer(sparse), {})
    if indices in ([1, 5], [[0, 1], [1, 2]]):
        np.testing.assert_array_equal(saved.run()[0], [[0, 1, 0], [0, 0, -2]])
    else:
        assert "is outside shape 2x3" in saved.refusal()


@pytest.mark.parametrize("fields", [{"raw_data": b"1234"}, {"float_data": [1]}, {}])
def test_initializer_with_too_little_data(case, fields):
    tensor = TensorProto(name="w", data_type=1, dims=[1 << 40], **fields)
    assert "tensor 'w'" in case(model_of_initializer(tensor), {}).refusal()


def test_ports(case, softneuro):
    model = parse(
        "g (float[batch, ?, 3] x, float[3] w) => (float[7] stale) <float[3] w = {1, 2, 3}> { stale = Add(x, w) }"
    )
    saved = case(model, {"x": X[None, None]})
    assert saved.main_net()["inputs"] == [
        {"name": "x", "dtype": "float32", "shape": [-1, -1, 3], "axis_names": ["batch", "", ""]}
    ]
    np.testing.assert_array_equal(saved.run()[0], [[[2, 0, 6]]])
    for shape, message in [("x=2x2x4", "doesn't fit input 'x'"), ("z=2", "there is no input 'z'")]:
        assert (
            message in softneuro("import-onnx", saved.path, saved.folder / "m.dnn", "--shape", shape, status=2).stderr
        )


def test_functions(case):
    model = parse(
        """g (float[3] x) => (float[3] a, float[3] b, float[3] c, float[3] d) {
            a = my.Leaky(x)
            b = my.Leaky <slope = 2.0> (x)
            c = my.Leaky:negated(x)
            d = my.Twice(x)
        }"""
        + function("Leaky <slope: float = 0.5> (x) => (a) { a = LeakyRelu <alpha: float = @slope> (x) }")
        + function("Leaky (x) => (a) { a = Neg(x) }", overload="negated")
        + function(
            "Twice <k> (x, top) => (y) { a = my.Leaky <slope: float = @k> (x) b = my.Leaky(a) y = Clip(b, top) }"
        )
    )
    np.testing.assert_array_equal(case(model, {"x": X}).run(), [[1, -1, 3], [1, -4, 3], -X, [1, -0.5, 3]])


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F0 (x) => (y) { y = my.F1(x) }", "F1 (x) => (y) { y = my.F0(x) }"], "'F0' calls itself"),
        ([f"F{i} (x) => (y) {{ y = my.F{i + 1}(x) }}" for i in range(40)], "nest more than"),
        ([f"F{i} (x) => (y) {{ t = my.F{i + 1}(x) y = my.F{i + 1}(t) }}" for i in range(28)], "expand to more than"),
        (["F0 (a) => (y) { y = Add(a, x) }"], "nothing in the function defines 'x'"),
    ],
)
def test_bad_functions(case, functions, message):
    model = parse("g (float[3] x) => (float[3] y) { y = my.F0(x) }" + "".join(map(function, functions)))
    assert message in case(model, {"x": X}).refusal()


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Relu(t) t = Relu(y)", "cycle"),
        ("y = Relu(x) y = Neg(x)", "two nodes define 'y'"),
        ("x = Constant <value_int = 1> () y = Neg(x)", "'x' is defined twice"),
        ("y = Relu(z)", "nothing defines 'z'"),
        ("t = Relu(x)", "nothing defines 'y'"),
        ("y = Relu <leak = 0.5> (x)", "attribute 'leak' is not supported"),
        ("y = Softmax <axis = 0.5> (x)", "'axis' must be an integer"),
        ("y = Cast <to = 17> (x)", "type FLOAT8E4M3FN is not supported"),
    ],
)
def test_bad_graphs(case, nodes, message):
    assert message in case(parse(f"g (float[3] x) => (float[3] y) {{ {nodes} }}"), {"x": X}).refusal()


def test_all_that_is_unsupported_is_in_one_message(case):
    model = parse("""g (bool c, string[3] x) => (float[3] y) {
        a = Foo(x)
        b = Foo(a)
        d = my.Bar(b)
        y = If (c) <then_branch = p () => (float[3] t) { t = Baz(d) },
                    else_branch = q () => (float[3] t) { t = Neg(d) }>
    }""")
    message = case(model, {}).refusal()
    assert "unsupported operators: Baz, Foo (2 nodes), my.Bar; input 'x': type STRING is not supported" in message


def test_newer_opset(case):
    b = Builder(opset=28)
    assert "opset 28 is not supported" in case(b.model(b.node("Relu", b.input(X))), b.feeds).refusal()


def test_damaged_files_never_crash(case, softneuro):
    b = Builder()
    x = b.node("Conv", b.input(np.ones((1, 1, 3, 3), np.float32)), np.ones((2, 1, 2, 2), np.float32), pads=[1] * 4)
    saved = case(b.model(b.node("Reshape", b.node("Mul", x, 2.0), b.node("Shape", x))), b.feeds)
    whole, choose = saved.path.read_bytes(), random.Random(0)
    for trial in range(150):
        damaged = bytearray(whole[: choose.randrange(1, len(whole))] if trial % 5 == 0 else whole)
        damaged[choose.randrange(len(damaged))] = choose.randrange(256)
        saved.path.write_bytes(damaged)
        assert softneuro("info", saved.path, status=None).returncode in (0, 1)


def external_model(folder, **entries):
    tensor = TensorProto(name="w", data_type=1, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model_of_initializer(tensor).SerializeToString())


@pytest.fixture
def folder(tmp_path):
    """Holds w.bin, as its parent does with other values."""
    (tmp_path / "model").mkdir()
    (tmp_path / "model/w.bin").write_bytes(b"-" + X.tobytes())
    (tmp_path / "w.bin").write_bytes(bytes(13))
    (tmp_path / "model/inside").symlink_to("w.bin")
    (tmp_path / "model/outside").symlink_to("../w.bin")
    (tmp_path / "model/up").symlink_to("..")
    return tmp_path / "model"


@pytest.mark.parametrize("location", ["w.bin", "inside"])
@pytest.mark.parametrize(("cwd", "path"), [(".", "model.onnx"), ("..", "model/model.onnx")])
def test_external_data_lies_beside_the_model(softneuro, folder, cwd, path, location):
    external_model(folder, location=location, offset=1, length=12)
    softneuro("run", path, "--output", folder / "out", cwd=folder / cwd)
    np.testing.assert_array_equal(np.load(folder / "out/0.npy"), X)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../w.bin"}, "outside the model's folder"),
        ({"location": "outside"}, "outside the model's folder"),
        ({"location": "up/w.bin"}, "outside the model's folder"),
        ({"location": "{parent}/w.bin"}, "outside the model's folder"),
        ({"location": "absent/../outside"}, "is missing"),
        ({"location": "absent.bin"}, "is missing"),
        ({"location": "w.bin", "offset": "2"}, "too few"),
        ({"location": "w.bin", "offset": "-1"}, "offset of its external data"),
        ({"location": "w.bin", "length": "8"}, "takes 12 bytes"),
        ({}, "no location"),
    ],
)
def test_bad_external_data(softneuro, folder, entries, message):
    external_model(folder, **{key: value.format(parent=folder.parent) for key, value in entries.items()})
    assert message in softneuro("run", folder / "model.onnx", status=1).stderr


def test_weight_of_more_than_2_gib(case, tmp_path):
    rows = 200_000_000
    with (tmp_path / "w.bin").open("wb") as file:  # sparse, so it takes no room
        file.seek(12 * (rows - 1))
        file.write(X.tobytes())
    b = Builder()
    weight = b.graph.initializer.add(name="w", data_type=1, dims=[rows, 3], data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="w.bin")
    model = b.model(b.node("Gather", "w", b.input(np.array([rows - 1, 0]))))
    np.testing.assert_array_equal(case(model, b.feeds).run()[0], [X, [0, 0, 0]])
