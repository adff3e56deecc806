"""ONNX's backend tests, through `softneuro run`. Pick cases with -k.

A case in scope must pass, unless refused.txt lists it. Any other must pass or be refused: never a wrong answer.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]
CASES = [case for suite in SUITES for case in sorted((DATA / suite).iterdir())]
REFUSED = {
    line.split()[0]
    for line in Path(__file__).with_name("refused.txt").read_text().splitlines()
    if line and not line.startswith("#")
}

TYPE_NAMES = "FLOAT DOUBLE FLOAT16 BFLOAT16 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 BOOL"
TYPES = {onnx.TensorProto.DataType.Value(name) for name in TYPE_NAMES.split()}
OPERATORS_OUT_OF_SCOPE = re.compile("Sequence|Optional|Random|Bernoulli|Multinomial|TfIdf|ImageDecoder")


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def in_scope(case):
    graph = onnx.load(case / "model.onnx").graph
    return (
        "training" not in case.name
        and all(value.type.tensor_type.elem_type in TYPES for value in (*graph.input, *graph.output))
        and not any(node.domain or OPERATORS_OUT_OF_SCOPE.search(node.op_type) for node in all_nodes(graph))
    )


def numbered(folder, pattern):
    return sorted(folder.glob(pattern), key=lambda path: int(path.stem.rpartition("_")[2]))


def assert_matches(actual, expected):
    if expected.dtype.name == "bfloat16":  # .npy knows it only as two bytes
        assert actual.dtype.kind == "V"
        actual = actual.view(expected.dtype)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol=1e-3, atol=1e-5)


def test_scope():
    names = [case.name for case in CASES if in_scope(case)]
    assert len(names) == 1611
    assert set(names) >= REFUSED


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, softneuro, tmp_path):
    for data in sorted(case.glob("test_data_set_*")):
        outputs = tmp_path / data.name
        process = softneuro("run", case / "model.onnx", *numbered(data, "input_*.pb"), "--output", outputs, status=None)
        if process.returncode != 0 and (case.name in REFUSED or not in_scope(case)):
            assert process.returncode == 1, process.stderr
            assert process.stderr.startswith("error: ")
            assert case.name in REFUSED or "supported" in process.stderr
            return
        assert process.returncode == 0, process.stderr
        for actual, expected in zip(numbered(outputs, "*.npy"), numbered(data, "output_*.pb"), strict=True):
            assert_matches(np.load(actual), numpy_helper.to_array(onnx.load_tensor(expected)))
    assert case.name not in REFUSED, "it passes: take it out of refused.txt"
