import numpy as np
import onnx.parser
import pytest

from model_cases import run_onnxruntime

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def parse(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')


@pytest.fixture
def check(case, softneuro, tmp_path):
    """Compares with ONNX Runtime, or with `expected`, both as imported and from a saved .dnn."""

    def run(model, expected=None, **feeds):
        feeds = {name: np.asarray(value) for name, value in feeds.items()}
        saved = case(model, feeds)
        softneuro("import-onnx", saved.path, tmp_path / "model.dnn")
        for path in (saved.path, tmp_path / "model.dnn"):
            saved.path = path
            for actual, reference in zip(saved.run(), expected or run_onnxruntime(model, feeds), strict=True):
                np.testing.assert_allclose(actual, reference, rtol=1e-6, strict=True)
        return saved

    return run


@pytest.mark.parametrize("condition", [False, True])
def test_if_captures_values_and_constants(check, condition):
    model = parse("""g (bool c, float[2, 3] x) => (float[?, ?] y) <float[3] w = {1, 2, 3}> {
        y = If (c) <then_branch = a () => (float[?, ?] t) { t = Mul(late, w) },
                    else_branch = b () => (float[?, ?] t) { t = Transpose(x) }>
        late = Neg(x)
    }""")
    check(model, [-X * np.float32([1, 2, 3]) if condition else X.T], c=condition, x=X)


def test_if_on_a_fixed_shape_is_inlined(check):
    model = parse("""g (float[2, 3] x) => (float[2, 3] y) <int64 six = {6}> {
        n = Size(x)
        c = Equal(n, six)
        y = If (c) <then_branch = a () => (float[2, 3] t) { t = Relu(x) },
                    else_branch = b () => (float[2, 3] t) { t = Neg(x) }>
    }""")
    assert check(model, x=X).layer_types() == ["relu"]


@pytest.mark.parametrize("trips", [1, 3, 100])
def test_loop_with_a_growing_state_and_a_nested_capture(check, trips):
    model = parse("""g (int64 n, bool go, float[2, 3] x) => (float[?, 3] y, int64[?] steps) <int64 last = {4}> {
        y, steps = Loop (n, go, x) <body = b (int64 i, bool c, float[?, 3] s) => (bool more, float[?, 3] t, int64 j) {
            more = Less(i, last)
            part = If (more) <then_branch = p () => (float[2, 3] u) { u = Neg(x) },
                              else_branch = q () => (float[2, 3] u) { u = Identity(x) }>
            t = Concat <axis = 0> (s, part)
            j = Identity(i)
        }>
    }""")
    check(model, n=trips, go=True, x=X)


@pytest.mark.parametrize(("trips", "go"), [(0, True), (-1, True), (5, False)])
def test_loop_without_iterations(check, trips, go):
    model = parse("""g (int64 n, bool go, float[?, ?] x) => (float[?, ?] y, double[?, ?, ?] all) {
        y, all = Loop (n, go, x) <body = b (int64 i, bool c, float[?, ?] s) => (bool c, float[?, ?] t, double[?, ?] u) {
            t = Neg(s)
            turned = Transpose(s)
            u = Cast <to = 11> (turned)
        }>
    }""")
    check(model, [X, np.zeros((0, 3, 2))], n=trips, go=go, x=X)


SCAN = """g (float[2] first, float[2, ?] x, float k) => (float[2] sum, float[2, ?] sums) {
    sum, sums = Scan (first, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
        scan_output_axes = [1], scan_output_directions = [1],
        body = b (float[2] s, float[2] column) => (float[2] t, float[2] u) { t = Add(s, column) u = Mul(t, k) }>
}"""


def test_scan_backwards_along_another_axis(check):
    check(parse(SCAN), first=X[:, 0], x=X, k=np.float32(2))


def test_scan_of_nothing(check):
    check(parse(SCAN), [X[:, 0], X[:, :0]], first=X[:, 0], x=X[:, :0], k=np.float32(2))


def test_scan_of_opset_8_has_a_batch_axis(check):
    text = """g (float[2, 1] first, float[2, 3, 1] x, float k) => (float[2, 1] sum, float[2, 3, 1] sums) {
        sum, sums = Scan ("", first, x) <num_scan_inputs = 1, directions = [1],
            body = b (float[1] s, float[1] e) => (float[1] t, float[1] u) { t = Add(s, e) u = Mul(t, k) }>
    }"""
    check(parse(text, opset=8), first=X[:, :1], x=X[..., None], k=np.float32(2))


def test_results_of_changing_shape_are_refused(case):
    model = parse("""g (int64 n, float[1] x) => (float[?] y, float[?, ?] all) {
        y, all = Loop (n, "", x) <body = b (int64 i, bool c, float[?] s) => (bool c, float[?] t, float[?] t) {
            t = Concat <axis = 0> (s, s)
        }>
    }""")
    assert "iteration 1 gives float32 of shape 4" in case(model, {"n": np.array(2), "x": X[0, :1]}).refusal()


def test_loop_over_sequences_is_unrolled(check):
    model = parse("""g (float[2, 3] x) => (float[2, 3] y, float[3, 2] all) {
        columns = SplitToSequence <axis = 1, keepdims = 0> (x)
        n = SequenceLength(columns)
        none = SequenceEmpty()
        reversed, all = Loop (n, "", none) <
            body = b (int64 i, bool c, seq(float) s) => (bool d, seq(float) t, float[2] e) {
            d = Identity(c)
            front = Constant <value_int = 0> ()
            e = SequenceAt(columns, i)
            t = SequenceInsert(s, e, front)
        }>
        y = ConcatFromSequence <axis = -1, new_axis = 1> (reversed)
    }""")
    assert "loop" not in check(model, [X[:, ::-1], X.T], x=X).layer_types()


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SequenceAt(s, i)", "only a constant position is supported"),
        ("two = Constant <value_int = 2> () y = SequenceAt(s, two)", "outside a sequence of 2 tensors"),
        ("y = Relu(s)", "a sequence is not supported in place of a tensor"),
        ("y = Identity(s)", "output 'y': only tensors are supported"),
    ],
)
def test_sequence_that_would_be_needed_at_run_time(case, nodes, message):
    model = parse(f"g (float[2, 3] x, int64 i) => (float[2, 3] y) {{ s = SequenceConstruct(x, x) {nodes} }}")
    assert message in case(model, {}).refusal()
