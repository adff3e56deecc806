"""Pre- and postprocess Nets, the presets, labels and the demo model, through the command."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageOps

DIGITS = Path(__file__).resolve().parents[1] / "models/digits"
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
SOURCE = {"type": "source", "params": {"shape": [4, 6, 3]}}
SINK = {"type": "sink"}


def model(input_shape, output_shape, *operators, dtype=TensorProto.FLOAT, constant=None):
    """A chain of operators from x to y. With `constant`, y is that array, plus nothing times x."""
    nodes, weights = [], []
    if constant is None:
        names = ["x", *(f"t{index}" for index in range(len(operators or [0]) - 1)), "y"]
        for index, operator in enumerate(operators or ["Identity"]):
            nodes.append(helper.make_node(operator, [names[index]], [names[index + 1]]))
    else:
        weights = [numpy_helper.from_array(np.float32(constant), "c"), numpy_helper.from_array(np.float32(0), "zero")]
        nodes = [
            helper.make_node("ReduceMax", ["x"], ["max"], keepdims=0),
            helper.make_node("Mul", ["max", "zero"], ["nothing"]),
            helper.make_node("Add", ["c", "nothing"], ["y"]),
        ]
    x = helper.make_tensor_value_info("x", dtype, input_shape)
    y = helper.make_tensor_value_info("y", dtype, output_shape)
    graph = helper.make_graph(nodes, "model", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def identity(*shape, **options):
    return model(shape, shape, **options)


def softmax(logits):
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


class Tool:
    """Imports a model, with its options' files written for it, and runs it."""

    def __init__(self, softneuro, folder):
        self.softneuro = softneuro
        self.folder = folder
        self.dnn = folder / "model.dnn"

    def file(self, name, content):
        if isinstance(content, str | Path):
            return content
        if isinstance(content, onnx.ModelProto):
            name, content = f"{name}.onnx", content.SerializeToString()
        elif isinstance(content, list):
            name, content = f"{name}.json", json.dumps({"layers": content}).encode()
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def make(self, main, status=0, **options):
        words = [word for name, content in options.items() for word in (f"--{name}", self.file(name, content))]
        return self.softneuro("import-onnx", self.file("main", main), self.dnn, *words, status=status).stderr

    def run(self, data, **save_options):
        """Gives the outputs, and keeps the printed text."""
        if isinstance(data, Image.Image):
            data.save(file := self.folder / "input.png", **save_options)
        else:
            np.save(file := self.folder / "input.npy", data)
        self.softneuro("run", self.dnn, file, "--output", self.folder / "out")
        self.text = self.softneuro("run", self.dnn, file).stdout
        return [np.load(output) for output in sorted((self.folder / "out").iterdir())]


@pytest.fixture
def tool(softneuro, tmp_path):
    return Tool(softneuro, tmp_path)


@pytest.mark.parametrize(
    ("dtype", "expected_dtype"), [(TensorProto.FLOAT, "float32"), (TensorProto.FLOAT16, "float16")]
)
def test_chain_gains_the_batch_axis_and_mains_type(tool, dtype, expected_dtype):
    layers = [
        SOURCE | {"attrs": {"format": "bgr"}},
        {"type": "madd", "weights": {"scale": [1, 2, 0.5], "shift": [-1, 0, 1]}},
        {"type": "sub", "weights": {"a": 300}},
        {"type": "permute", "params": {"axes": [2, 0, 1]}},
        SINK,
    ]
    tool.make(identity("n", 3, 4, 6, dtype=dtype), preprocess=layers)
    [output] = tool.run(Image.fromarray(PIXELS))
    assert output.dtype == expected_dtype
    np.testing.assert_array_equal(output, [(300 - (PIXELS[..., ::-1] * [1, 2, 0.5] + [-1, 0, 1])).transpose(2, 0, 1)])


def test_bare_source_takes_mains_size(tool):
    tool.make(identity(1, 4, 6, 3, dtype=TensorProto.UINT8), preprocess=[{"type": "source"}, SINK])
    np.testing.assert_array_equal(tool.run(Image.fromarray(PIXELS))[0], [PIXELS], strict=True)


def test_source_that_is_no_picture(tool):
    source = {"type": "source", "params": {"shape": [4]}}
    weights = {"indices": {"dtype": "int32", "values": [3, 0]}}
    tool.make(identity(1, 2), preprocess=[source, {"type": "gather", "weights": weights}, SINK])
    assert tool.run(np.float32([5, 6, 7, 8]))[0].tolist() == [[8, 5]]


def test_onnx_files_as_nets(tool):
    tool.make(identity(1, 3), preprocess=model([3], [3], "Neg"), postprocess=model(["n", 3], ["n", 3], "Relu"))
    assert tool.run(np.float32([-1, 2, -3]))[0].tolist() == [[1, 0, 3]]
    assert "float32 1x3" in tool.make(identity(1, 3), postprocess=identity(1, 4), status=1)


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        (b'{"layers": [', "not valid JSON"),
        (b'{"layer": []}', "unknown key 'layer'"),
        (b'{"layers": ' + b"[" * 100000 + b"]" * 100000 + b"}", "must be an object"),
        ([SOURCE], "end with a sink"),
        ([SOURCE, SOURCE, SINK], "one source"),
        ([SOURCE | {"atrs": {}}, SINK], "unknown key 'atrs'"),
        ([SOURCE | {"attrs": {"keep_aspect": True}}, SINK], "keep_aspect"),
        ([SOURCE | {"attrs": {"resize_mode": "lanczos"}}, SINK], "lanczos"),
        ([SOURCE | {"attrs": {"format": "gray"}}, SINK], "3 channels"),
        ([SOURCE | {"attrs": {"padding_color": [0, 0, 256]}}, SINK], "padding_color"),
        ([{"type": "source", "params": {"shape": [0, 6, 3]}}, SINK], "height and a width"),
        ([SOURCE, {"type": "mad"}, SINK], "no layer type 'mad'"),
        ([SOURCE, {"type": "relu", "attrs": {"x": 1}}, SINK], "unknown attr 'x'"),
        ([SOURCE, {"type": "permute", "params": {"axis": [2, 0, 1]}}, SINK], "unknown parameter 'axis'"),
        ([SOURCE, {"type": "madd", "weights": {"scale": 1, "bais": 0}}, SINK], "x, scale, shift"),
        ([SOURCE, {"type": "madd", "weights": {"scale": [1, 2], "shift": 0}}, SINK], "layer 1 (madd)"),
        ([SOURCE, {"type": "madd", "weights": {"scale": [[1], [1, 2]], "shift": 0}}, SINK], "unequal"),
        ([SOURCE, SINK], "gives float32 1x4x6x3, but the input 'x' of main takes float32 1x3x4x6"),
        ("imagenet", "1x3x224x224"),
        ("missing.json", "missing.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistake_is_named_at_import(tool, layers, cause):
    assert cause in tool.make(identity(1, 3, 4, 6), preprocess=layers, status=1)
    assert not tool.dnn.exists()


def test_preset_is_not_truncated_to_integers(tool):
    assert "takes uint8" in tool.make(identity(1, 3, 8, 8, dtype=TensorProto.UINT8), preprocess="yolo", status=1)


def test_unknown_preset_lists_the_presets(tool):
    assert "imagenet, yolo" in tool.make(identity(1, 3), preprocess="classify", status=2)


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        ((1, 10), (1, 10)),
        (("n", 10, 1, 1), (2, 10, 1, 1)),
        ((1, 1, 7), (1, 1, 7)),
        ((8,), (8,)),
        ((2, 3), (2, 3)),
        (("n", "c"), (3, 2)),
    ],
)
def test_classify(tool, declared, shape):
    logits = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    tool.make(identity(*declared), postprocess="classify")
    scores, classes = tool.run(logits)
    expected = softmax(logits.reshape(shape[0] if len(shape) > 1 else 1, -1))
    np.testing.assert_array_equal(classes, np.argsort(-expected)[:, :5])
    np.testing.assert_allclose(scores, np.take_along_axis(expected, classes, 1), rtol=1e-5)


def test_classify_does_not_repeat_mains_softmax(tool):
    logits = np.float32([[3, 1, 0]])
    tool.make(model([1, 3], [1, 3], "Softmax", "Flatten"), postprocess="classify")
    np.testing.assert_allclose(tool.run(logits)[0], softmax(logits), rtol=1e-5)


def test_classify_refuses_a_map_of_scores(tool):
    assert "1x21x8x8" in tool.make(identity(1, 21, 8, 8), postprocess="classify", status=1)


@pytest.mark.parametrize("text", ["\ufeffcat\r\n犬\r\ncafé au lait\r\n\r\n", "cat\n犬\ncafé au lait"])
def test_labels(tool, text):
    tool.make(identity(1, 3), postprocess="classify", labels=text.encode())
    tool.run(np.float32([[1, 3, 2]]))
    assert tool.text.index("犬") < tool.text.index("café au lait") < tool.text.index("cat")
    assert "\ufeff" not in tool.text


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (b"a\nb\n", "2 labels, but the model has 3 classes"),
        (b"\n", "no labels"),
        ("a\ncafé\nc".encode("latin-1"), "line 2"),
        ("a\nb\nc".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_bad_labels(tool, labels, cause):
    assert cause in tool.make(identity(1, 3), postprocess="classify", labels=labels, status=1)


def detector(style, candidates, size=(64, 64)):
    """A model of three classes that always proposes `candidates`: centre x, centre y, width, height, class, score."""
    rows = np.zeros((40, 8), np.float32)
    for row, (*box, label, score) in zip(rows[5:], candidates, strict=False):
        row[:5] = [*box, 0.95]
        row[5 + label] = score / 0.95 if style == "v5" else score
    predictions = rows[None] if style == "v5" else np.delete(rows, 4, axis=1).T[None]
    return model([1, 3, *size], predictions.shape, constant=predictions)


CANDIDATES = [
    (21, 30, 10, 8, 0, 0.6),  # overlaps the next, which is better
    (20, 30, 10, 8, 0, 0.9),
    (21, 30, 10, 8, 2, 0.7),  # the same box in another class
    (60, 20, 20, 20, 1, 0.8),  # reaches past the picture
    (40, 40, 4, 4, 1, 0.24),  # too weak, and in v5 only when multiplied by its objectness
]
# A picture of 256 x 128 fills rows 16 to 48 of the input, at a quarter of its size.
BOXES = [[60, 40, 100, 72], [200, 0, 256, 56], [64, 40, 104, 72]]


@pytest.mark.parametrize("style", ["v5", "v8"])
def test_yolo(tool, style):
    tool.make(detector(style, CANDIDATES), preprocess="yolo", postprocess="yolo", labels=b"a\nb\nc\n")
    boxes, scores, classes = tool.run(Image.new("RGB", (256, 128)))
    np.testing.assert_allclose(boxes, BOXES, atol=1e-3)
    np.testing.assert_allclose(scores, [0.9, 0.8, 0.7], rtol=1e-6)
    assert classes.tolist() == [0, 1, 2]
    assert "3 classes" in tool.make(detector(style, []), postprocess="yolo", labels=b"a\nb\n", status=1)


def test_yolo_boxes_are_in_the_upright_frame(tool):
    exif = Image.Exif()
    exif[0x0112] = 6
    tool.make(detector("v8", CANDIDATES), preprocess="yolo", postprocess="yolo")
    np.testing.assert_allclose(tool.run(Image.new("RGB", (128, 256)), exif=exif)[0], BOXES, atol=1e-3)


def test_yolo_without_a_preprocess_net_keeps_mains_coordinates(tool):
    tool.make(detector("v8", CANDIDATES[1:2]), postprocess="yolo")
    assert tool.run(np.zeros((1, 3, 64, 64), np.float32))[0].tolist() == [[15, 26, 25, 34]]


def test_yolo_finds_nothing(tool):
    tool.make(detector("v8", []), preprocess="yolo", postprocess="yolo")
    assert [output.shape for output in tool.run(Image.new("RGB", (9, 7)))] == [(0, 4), (0,), (0,)]


def test_yolo_refuses_finished_detections(tool):
    assert "finished detections" in tool.make(identity(1, 300, 6), postprocess="yolo", status=1)


@pytest.mark.parametrize(("declared", "size"), [(("h", "w"), (640, 640)), ((96, 160), (96, 160))])
def test_yolo_letterbox(tool, declared, size):
    tool.make(identity(1, 3, *declared), preprocess="yolo")
    [output] = tool.run(Image.new("RGB", (50, 20), (255, 51, 0)))
    expected = np.full((*size, 3), 114 / 255)
    top = (size[0] - size[1] * 20 // 50) // 2
    expected[top:-top] = [1, 0.2, 0]
    np.testing.assert_allclose(output[0].transpose(1, 2, 0), expected, atol=1e-6)


@pytest.mark.parametrize(
    "change", [ImageOps.grayscale, ImageOps.invert, lambda it: it.convert("RGB").resize((300, 400))]
)
def test_demo_model_reads_the_sample(tool, change):
    options = {"preprocess": DIGITS / "preprocess.json", "postprocess": "classify", "labels": DIGITS / "labels.txt"}
    tool.make(DIGITS / "digits.onnx", **options)
    scores, classes = tool.run(change(Image.open(DIGITS / "sample.png")))
    assert classes[0, 0] == 7
    assert scores[0, 0] > 0.9
