"""How each model of the zoo is made."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from zoo import examples, networks


@dataclass(frozen=True)
class Model:
    source: nn.Module | Path  # a path names a published ONNX file
    inputs: dict[str, Tensor]
    outputs: list[str]
    weights: str | None  # the repository on Hugging Face, or None for random weights
    labels: list[str] = field(default_factory=list)
    classifier: bool = False  # the `imagenet` and `classify` presets fit it


def timm_model(name: str, shape: tuple[int, int, int] = (1, 224, 224)) -> Model:
    weights: str | None = f"timm/{name}"
    try:
        module = timm.create_model(name, pretrained=True)
    except OSError:
        weights = None
        module = networks.calibrate_batch_norm(timm.create_model(name), examples.picture_batch(4, 224, 224))
    imagenet = timm.data.ImageNetInfo()
    labels = [imagenet.index_to_description(index) for index in range(imagenet.num_classes())]
    inputs = {"input": examples.picture_batch(*shape)}
    return Model(module, inputs, ["logits"], weights, labels, classifier=shape == (1, 224, 224))


def vgg16() -> Model:
    """timm stores the first two dense layers as convolutions; this is the usual graph with those weights."""
    model = timm_model("vgg16.tv_in1k")
    assert isinstance(model.source, nn.Module)
    module = torchvision.models.vgg16()
    for target, source in zip(module.parameters(), model.source.parameters(), strict=True):
        target.copy_(source.reshape(target.shape))
    return replace(model, source=module)


def untrained(module: nn.Module, size: int) -> Model:
    networks.calibrate_batch_norm(module, examples.picture_batch(4, size, size))
    return Model(module, {"input": examples.picture_batch(1, size, size)}, ["output"], weights=None)


def tokens(repository: str, count: int) -> dict[str, Tensor]:
    from transformers import AutoTokenizer  # slow to import, and most recipes don't need it

    tokenizer = AutoTokenizer.from_pretrained(repository)
    return dict(tokenizer(examples.TEXT * 8, max_length=count, truncation=True, return_tensors="pt"))


def log_mel() -> Tensor:
    """[1, 80, 3000]: thirty seconds as Whisper hears them."""
    from transformers import WhisperFeatureExtractor

    sound = examples.voice(seconds=30, rate=16000)
    return WhisperFeatureExtractor()(sound, sampling_rate=16000, return_tensors="pt").input_features


def lstm() -> Model:
    frames = log_mel()[:, :, :128].transpose(1, 2).contiguous()
    return Model(networks.Tagger(frames.shape[2]), {"input": frames}, ["output"], weights=None)


def minilm(length: int) -> Model:
    repository = "Xenova/all-MiniLM-L6-v2"
    encoded = tokens(repository, length)
    inputs = {name: encoded[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    return Model(Path(hf_hub_download(repository, "onnx/model.onnx")), inputs, ["last_hidden_state"], repository)


def whisper_encoder() -> Model:
    from transformers import WhisperModel

    repository = "openai/whisper-tiny"
    module = networks.Fields(WhisperModel.from_pretrained(repository).encoder, "last_hidden_state")
    return Model(module, {"input_features": log_mel()}, ["last_hidden_state"], repository)


class DecodingStep(nn.Module):
    """One token and each layer's cached keys and values in; logits and the longer cache out."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(input_ids, past_key_values=cache, use_cache=True).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def gpt2_step() -> Model:
    """The 128th token."""
    from transformers import GPT2LMHeadModel

    repository = "openai-community/gpt2"
    step = DecodingStep(GPT2LMHeadModel.from_pretrained(repository, attn_implementation="eager")).eval()
    text = tokens(repository, 128)["input_ids"]
    _, *cache = step(text[:, :-1])
    names = [f"{layer}.{kind}" for layer in range(len(cache) // 2) for kind in ("key", "value")]
    inputs = {"input_ids": text[:, -1:]} | {f"past.{name}": past for name, past in zip(names, cache, strict=True)}
    return Model(step, inputs, ["logits", *(f"present.{name}" for name in names)], repository)


def detr() -> Model:
    from transformers import DetrForObjectDetection

    repository = "facebook/detr-resnet-50"
    module = DetrForObjectDetection.from_pretrained(repository)
    labels = [label for _, label in sorted(module.config.id2label.items())]
    outputs = ["logits", "pred_boxes"]
    inputs = {"pixel_values": examples.picture_batch(1, 320, 416)}
    return Model(networks.Fields(module, *outputs), inputs, outputs, repository, labels)


RECIPES: dict[str, Callable[[], Model]] = {
    "resnet18": partial(timm_model, "resnet18.a1_in1k"),
    "resnet50": partial(timm_model, "resnet50.a1_in1k"),
    "vgg16": vgg16,
    "mobilenetv2": partial(timm_model, "mobilenetv2_100.ra_in1k"),
    "mobilenetv3_large": partial(timm_model, "mobilenetv3_large_100.ra_in1k"),
    "efficientnet_b0": partial(timm_model, "efficientnet_b0.ra_in1k"),
    "convnext_tiny": partial(timm_model, "convnext_tiny.fb_in1k"),
    "vit_small": partial(timm_model, "vit_small_patch16_224.augreg_in21k_ft_in1k"),
    "minilm": partial(minilm, 128),
    "yolo": lambda: untrained(networks.Yolo(640), 640),
    "unet": lambda: untrained(networks.UNet(), 256),
    "lstm": lstm,
    "whisper_encoder": whisper_encoder,
    "gpt2_step": gpt2_step,
    "resnet18_odd": partial(timm_model, "resnet18.a1_in1k", (1, 197, 263)),
    "mobilenetv2_odd": partial(timm_model, "mobilenetv2_100.ra_in1k", (1, 251, 173)),
    "minilm_8": partial(minilm, 8),
    "minilm_512": partial(minilm, 512),
    "resnet50_batch8": partial(timm_model, "resnet50.a1_in1k", (8, 224, 224)),
    "detr": detr,
}


def make(name: str) -> Model:
    torch.manual_seed(0)
    with torch.no_grad():
        return RECIPES[name]()
