"""The models that `./dev zoo` has exported, against ONNX Runtime."""

import numpy as np
import pytest

from model_cases import assert_close, reference, zoo_case
from zoo.folder import PHOTO, SUITE, WIDE, Entry, entries

SETTINGS = {
    "cpu": (["--routine", "cpu"], {}),
    "naive": (["--routine", "cpu/naive"], {}),
    "chf-naive": (["--routine", "cpu:chf/naive"], {}),
    "avx2": ([], {"SOFTNEURO_PLUGINS": "avx2"}),
    "no-plugins": ([], {"SOFTNEURO_PLUGINS": "none"}),
}


def exported(name):
    if not Entry(name).exists:
        pytest.skip("not in the zoo folder; `./dev zoo` exports it")
    return zoo_case(name)


@pytest.fixture(scope="module")
def classifier(softneuro, tmp_path_factory):
    """classifier(name) imports a model with both presets."""
    folder = tmp_path_factory.mktemp("classifiers")

    def imported(name):
        dnn = folder / f"{name}.dnn"
        if not dnn.exists():
            presets = ["--preprocess", "imagenet", "--postprocess", "classify"]
            softneuro("import-onnx", exported(name).model, dnn, *presets, "--labels", Entry(name).path("labels.txt"))
        return dnn

    return imported


@pytest.mark.parametrize("name", sorted({*SUITE, *WIDE, "detr", *(entry.name for entry in entries())}))
def test_outputs(infer, name):
    case = exported(name)
    inputs = case.inputs()
    assert_close(infer(case.model, inputs), reference(case.model, inputs))


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenetv2"])
def test_logits_under_each_setting(infer, classifier, name, setting):
    case = exported(name)
    inputs = case.inputs()
    options, environment = SETTINGS[setting]
    logits = infer(classifier(name), inputs, "--net", "main", *options, env=environment)
    assert_close(logits, reference(case.model, inputs))


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_names_the_subject_of_a_photo(softneuro, classifier, name):
    dnn = classifier(name)
    if not Entry(name).pretrained:
        pytest.skip("the weights are random")
    labels = Entry(name).path("labels.txt").read_text().splitlines()
    printed = softneuro("run", dnn, PHOTO).stdout
    first_label = min((label for label in labels if label in printed), key=printed.index)
    assert first_label in labels[281:286]  # ImageNet's domestic cats


@pytest.mark.parametrize("lengths", [[1], [7], [33], [200], [16, 16], [40, 3, 17]], ids=str)
def test_minilm_lengths_and_padded_batches(infer, lengths):
    case = exported("minilm")
    text = case.inputs()["input_ids"][0]
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = np.stack([np.resize(np.roll(text, -5 * row), max(lengths)) for row in range(len(lengths))])
    inputs = {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
    assert_close(infer(case.model, inputs), reference(case.model, inputs))
