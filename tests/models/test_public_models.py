"""Published ONNX models, against their published outputs or else ONNX Runtime's."""

import numpy as np
import onnx
import pytest

from model_cases import DATA, DATA_CASES, assert_close, hum, photo, published, reference, run_onnxruntime

pytestmark = pytest.mark.skipif(not (DATA / "models").is_dir(), reason=f"{DATA / 'models'} is absent")

QUANTISED = "shufflenet-v2-int8"


def test_every_model_has_a_case():
    assert set((DATA / "models").rglob("*.onnx")) == {case.model for case in DATA_CASES.values()}


@pytest.mark.parametrize("name", [name for name in DATA_CASES if name != QUANTISED])
def test_outputs(infer, name):
    case = DATA_CASES[name]
    inputs = case.inputs()
    expected = published(name, "output") or reference(case.model, inputs)
    assert_close(infer(case.model, inputs), expected, case.tolerance)


@pytest.mark.parametrize("data_set", [1, 2])
def test_further_published_digits(infer, data_set):
    (digit,) = published("mnist-8", "input", data_set)
    assert_close(infer(DATA_CASES["mnist-8"].model, {"Input3": digit}), published("mnist-8", "output", data_set))


@pytest.mark.parametrize(("batch", "height", "width"), [(1, 32, 32), (2, 96, 224)])
def test_other_picture_sizes(infer, batch, height, width):
    (picture,) = photo(height, width)
    inputs = {"input": np.concatenate([picture, picture[..., ::-1]][:batch])}
    model = DATA_CASES["yunet-dynamic"].model
    assert_close(infer(model, inputs), reference(model, inputs))


@pytest.mark.parametrize(("rate", "samples"), [(16000, 576), (8000, 288)], ids=["then", "else"])
def test_state_carries_between_runs(infer, rate, samples):
    model = DATA_CASES["silero-vad"].model
    our_state = their_state = hum()[1]
    for step in range(3):
        inputs = {"input": hum(step * 512)[0][:, :samples], "sr": np.array(rate)}
        ours, theirs = infer(model, inputs | {"state": our_state}), reference(model, inputs | {"state": their_state})
        assert_close(ours, theirs)
        our_state, their_state = ours[1], theirs[1]


def cut_apart(model, values):
    """The same nodes, each reading graph inputs in place of other nodes' results, and each result an output."""
    nodes, inputs = [], {}
    for original in model.graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        for index, name in enumerate(node.input):
            if name in values:
                node.input[index] = f"given_{name}"
                inputs[f"given_{name}"] = values[name]
        nodes.append(node)

    def declare(name, array):
        return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)

    sources = [declare(name, array) for name, array in inputs.items()]
    sinks = [declare(name, values[name]) for node in nodes for name in node.output]
    graph = onnx.helper.make_graph(nodes, "apart", sources, sinks, model.graph.initializer)
    return onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version), inputs


def test_quantised_layers_are_within_one_step(infer, tmp_path):
    case = DATA_CASES[QUANTISED]
    model = onnx.load(case.model)
    results = [(node.op_type, name) for node in model.graph.node for name in node.output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for _, name in results)
    values = case.inputs()
    expected = run_onnxruntime(model, values)
    values |= {name: array for (_, name), array in zip(results, expected, strict=True)}

    apart, inputs = cut_apart(model, values)
    onnx.save(apart, tmp_path / "apart.onnx")
    for (operator, name), ours, theirs in zip(results, infer(tmp_path / "apart.onnx", inputs), expected, strict=True):
        if theirs.dtype.kind == "f":
            assert_close([ours], [theirs])
        else:
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"{operator} {name}"
            assert np.abs(ours.astype(int) - theirs).max() <= 1, f"{operator} {name}"


def test_quantised_model_runs_whole(infer):
    case = DATA_CASES[QUANTISED]
    inputs = case.inputs()
    assert_close(infer(case.model, inputs), reference(case.model, inputs), case.tolerance)
