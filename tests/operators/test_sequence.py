"""What ONNX's backend cases miss of the recurrent, attention, einsum, signal and loss operators."""

import itertools

import numpy as np
import pytest

from one_node import normal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def assert_close(actual, expected):
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5, strict=True)


def recurrent_inputs(op, directions=1, lengths=(5, 2, 0, 4)):
    steps, batch, features, hidden = 5, len(lengths), 11, 9
    rows = GATES[op] * hidden
    weights = [(directions, rows, features), (directions, rows, hidden), (directions, 2 * rows)]
    inputs = [normal(steps, batch, features), *(normal(*shape) / 4 for shape in weights)]
    inputs += [np.array(lengths, np.int32), normal(directions, batch, hidden)]
    if op == "LSTM":
        inputs += [normal(directions, batch, hidden), normal(directions, 3 * hidden) / 4]
    return inputs


def recurrent_outputs(op):
    return 3 if op == "LSTM" else 2


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {}),
        ("RNN", {"clip": 0.4}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.4}),
        ("LSTM", {}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"clip": 0.4}),
    ],
)
def test_recurrent_attributes(node, op, attributes, direction):
    inputs = recurrent_inputs(op, 2 if direction == "bidirectional" else 1)
    case = node(op, inputs, outputs=recurrent_outputs(op), hidden_size=9, direction=direction, **attributes)
    assert_close(case.run(), case.onnxruntime())


@pytest.mark.parametrize(
    ("op", "activations", "alphas", "betas"),
    [
        ("RNN", ["Relu", "Softsign"], None, None),
        ("GRU", ["HardSigmoid", "LeakyRelu", "Sigmoid", "ScaledTanh"], [0.3, 0.1, 0.9], [0.4, 1.2]),
        (
            "LSTM",
            ["Sigmoid", "Elu", "Affine", "HardSigmoid", "ThresholdedRelu", "Softplus"],
            [0.8, 0.5, 0.2, 0.1],
            [0.1, 0.5],
        ),
    ],
)
def test_recurrent_activations(node, op, activations, alphas, betas):
    attributes = {"activations": activations, "activation_alpha": alphas, "activation_beta": betas}
    case = node(op, recurrent_inputs(op, 2), outputs=2, hidden_size=9, direction="bidirectional", **attributes)
    assert_close(case.run(), case.onnxruntime())


@pytest.mark.parametrize("op", GATES)
def test_batch_first_layout_only_moves_axes(node, op):
    inputs = recurrent_inputs(op, 2)
    options = {"outputs": recurrent_outputs(op), "hidden_size": 9, "direction": "bidirectional"}
    y, *states = node(op, inputs, **options).onnxruntime()
    moved = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    assert_close(node(op, moved, layout=1, **options).run(), expected)


@pytest.mark.parametrize("declared", ["shapes", "ranks", "nothing"])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("key_heads", [1, 2, 6])
def test_attention_with_every_kind_of_mask(node, declared, packed, key_heads):
    tensors = [normal(2, 6, 3, 8), normal(2, key_heads, 3, 8), normal(2, key_heads, 3, 5)]
    heads = {}
    if packed:
        tensors = [x.swapaxes(1, 2).reshape(2, 3, -1) for x in tensors]
        heads = {"q_num_heads": 6, "kv_num_heads": key_heads}
    mask = normal(2, 1, 3, 7) > -0.5
    mask[..., 0] = True
    inputs = [*tensors, mask, normal(2, key_heads, 4, 8), normal(2, key_heads, 4, 5)]
    case = node("Attention", inputs, outputs=3, opset=23, declared=declared, is_causal=1, softcap=2.0, **heads)
    assert_close(case.run(), case.onnxruntime())


@pytest.mark.parametrize("as_terms", [False, True])
def test_a_query_that_sees_no_key_gives_zeros(node, as_terms):
    mask = np.array([False, True, True]) & np.ones((3, 1), bool)  # left padding
    x = normal(1, 2, 3, 4)
    inputs = [x, x, x, np.where(mask, 0, -np.inf).astype(np.float32) if as_terms else mask]
    case = node("Attention", inputs, outputs=4, opset=24, is_causal=1, qk_matmul_output_mode=3)
    outputs = case.run()
    assert not outputs[0][:, :, 0].any()
    assert_close(outputs, case.onnxruntime())


def test_a_mask_of_one_key_broadcasts_in_opset_23_and_is_padded_in_24(node):
    x = normal(1, 1, 3, 4)
    inputs = [x, x, x, np.ones((3, 1), bool)]
    assert_close(node("Attention", inputs, opset=23).run(), node("Attention", inputs[:3], opset=23).onnxruntime())
    assert_close(node("Attention", inputs, opset=24).run(), [x[:, :, [0, 0, 0]]])


def test_float16_attention_survives_scores_beyond_its_range(node):
    big = np.full((1, 1, 2, 64), 60, np.float16)
    (y,) = node("Attention", [big, big, big], opset=23).run()
    np.testing.assert_array_equal(y, big, strict=True)


@pytest.mark.parametrize("declared", ["shapes", "ranks", "nothing"])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("bA,Ac->cb", [(2, 3), (3, 4)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bsd,dhk->bshk", [(2, 3, 4), (4, 5, 6)]),
        ("bshk,khd->bsd", [(2, 3, 4, 5), (5, 4, 6)]),
        ("bhk,hkd->bd", [(2, 1, 5), (4, 5, 6)]),
        ("bhk,hkd->bd", [(2, 0, 5), (0, 5, 6)]),
        ("ij,ij->", [(2, 3), (2, 3)]),
        ("i,j->ji", [(2,), (3,)]),
        (",ij->i", [(), (2, 3)]),
        ("ii", [(3, 3)]),
        ("iij,jkl->ik", [(3, 3, 2), (2, 4, 5)]),
        ("ij,jk,kl,l->i", [(2, 3), (3, 4), (4, 5), (5,)]),
        ("ij,ij,ij->j", [(2, 3), (2, 1), (2, 3)]),
        ("...ij,...jk", [(4, 1, 2, 3), (5, 3, 2)]),
        ("i...j, j... -> ...i", [(2, 4, 3), (3,)]),
    ],
)
def test_einsum(node, equation, shapes, declared):
    inputs = [normal(*shape) for shape in shapes]
    assert_close(node("Einsum", inputs, declared=declared, equation=equation).run(), [np.einsum(equation, *inputs)])


def test_integer_einsum_is_exact(node):
    a = np.array([[2**31 + 1, -3]], np.int64)
    (y,) = node("Einsum", [a, a], equation="ij,kj->ik").run()
    np.testing.assert_array_equal(y, a @ a.T, strict=True)


def test_determinant_pivots(node):
    x = normal(4, 6, 6)
    x[0, 0, 0] = 0
    x[1, :, 2] = 0
    assert_close(node("Det", [x]).run(), [np.linalg.det(x)])


def as_pairs(values):
    return np.stack([values.real, values.imag], -1)


@pytest.mark.parametrize(("length", "inverse"), list(itertools.product([1, 2, 7, 16, 400, 100_003], [0, 1])))
def test_dft_of_any_length(node, length, inverse):
    signal = normal(2, 12, 3).astype(np.float64) + 1j * normal(2, 12, 3)
    (y,) = node("DFT", [as_pairs(signal), np.array(length), np.array(1)], inverse=inverse).run()
    expected = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis=1)
    np.testing.assert_allclose(y, as_pairs(expected), rtol=0, atol=1e-11, strict=True)


@pytest.mark.parametrize("length", [5, 12, 13, 32])
def test_inverse_real_dft(node, length):
    spectrum = normal(2, 7) + 1j * normal(2, 7)
    outputs = node("DFT", [as_pairs(spectrum), np.array(length)], inverse=1, onesided=1).run()
    assert_close(outputs, [np.fft.irfft(spectrum, length)[..., None]])


@pytest.mark.parametrize("parts", [1, 2])
def test_stft_of_a_batch(node, parts):
    signal, window = normal(2, 1000, parts), normal(400)
    values = signal[..., 0] + (1j * signal[..., 1] if parts == 2 else 0)
    frames = np.lib.stride_tricks.sliding_window_view(values, 400, axis=1)[:, ::160] * window
    expected = np.fft.fft(frames) if parts == 2 else np.fft.rfft(frames)
    assert_close(node("STFT", [signal, np.array(160), window], onesided=2 - parts).run(), [as_pairs(expected)])


def test_mel_weight_matrix_of_a_speech_model(node):
    inputs = [np.array(80), np.array(400), np.array(16000), np.array(20, np.float32), np.array(8000, np.float32)]
    case = node("MelWeightMatrix", inputs)
    assert_close(case.run(), case.onnxruntime())


LSTM = recurrent_inputs("LSTM")
HEADS = normal(1, 4, 3, 8)
TOKENS = normal(1, 3, 8)
EDGES = [np.array(0, np.float32), np.array(9000, np.float32)]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("LSTM", LSTM, {"hidden_size": 8}, "'hidden_size' is 8"),
        ("LSTM", LSTM, {"direction": "sideways"}, "sideways"),
        ("LSTM", LSTM, {"direction": "bidirectional"}, "'w' must have shape 2x36x11"),
        ("LSTM", LSTM, {"activations": ["Tanh"]}, "needs 3 activations"),
        ("LSTM", LSTM, {"activations": ["Tanh", "Tanh", "Cosh"]}, "no activation 'Cosh'"),
        ("LSTM", LSTM, {"clip": -1.0}, "'clip' must be positive"),
        ("GRU", recurrent_inputs("GRU", lengths=(6,)), {}, "sequence length 6"),
        ("Attention", [TOKENS] * 3, {}, "q_num_heads"),
        ("Attention", [HEADS, HEADS[:, :3], HEADS[:, :3]], {}, "reshape"),
        ("Attention", [HEADS] * 3 + [normal(3, 4)], {}, "mask of shape 3x4"),
        ("Attention", [HEADS] * 3 + [None, HEADS], {}, "only together"),
        ("Attention", [HEADS] * 3 + [None] * 3 + [np.array([4])], {}, "key count 4"),
        ("Attention", [HEADS] * 3, {"qk_matmul_output_mode": 4}, "outside 0..3"),
        ("RotaryEmbedding", [HEADS, normal(1, 3, 3), normal(1, 3, 3)], {}, "'cos' must have shape 1x3x4"),
        ("RotaryEmbedding", [HEADS, normal(5, 4), normal(5, 4), np.array([[0, 1, 5]])], {}, "index 5"),
        ("RotaryEmbedding", [TOKENS, normal(1, 3, 4), normal(1, 3, 4)], {}, "into 0 heads"),
        ("LinearAttention", [TOKENS] * 3, {"q_num_heads": 2, "kv_num_heads": 2}, "those of 'linear'"),
        ("CausalConvWithState", [TOKENS, normal(3, 1, 4), None, normal(1, 3, 2)], {}, "reshape"),
        ("Einsum", [TOKENS], {"equation": "ij"}, "rank 3"),
        ("Einsum", [TOKENS], {"equation": "ijk->l"}, "no operand has"),
        ("Einsum", [TOKENS], {"equation": "ijk->ii"}, "twice"),
        ("Einsum", [TOKENS], {"equation": "ijj"}, "no diagonal"),
        ("Einsum", [TOKENS], {"equation": "i.k"}, "only letters"),
        ("Einsum", [normal(3, 4), normal(4, 3)], {"equation": "ij,ij"}, "3x4"),
        ("Det", [TOKENS], {}, "square"),
        ("DFT", [TOKENS], {}, "must end in 1"),
        ("DFT", [normal(4, 2), np.array(0)], {}, "must be positive"),
        ("DFT", [normal(4, 2), None, np.array(-1)], {}, "last axis"),
        ("DFT", [normal(4, 2)], {"onesided": 1}, "real signal"),
        ("STFT", [normal(1, 8, 1), np.array(0), normal(4)], {}, "'frame_step'"),
        ("STFT", [normal(1, 8, 1), np.array(1), normal(9)], {}, "frames of 9"),
        ("MelWeightMatrix", [np.array(8), np.array(16), np.array(8000), *EDGES], {}, "not within the spectrum"),
        ("NegativeLogLikelihoodLoss", [normal(2, 3), np.array([0, 3])], {}, "target 3"),
        ("SoftmaxCrossEntropyLoss", [normal(2, 3), np.array([0, 1])], {"reduction": "max"}, "'reduction'"),
    ],
)
def test_refusals(node, op, inputs, attributes, message):
    assert message in node(op, inputs, opset=27, **attributes).refusal()
