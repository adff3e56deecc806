"""Picture decoding and fit_picture, through the command, against Pillow, OpenCV and PngSuite."""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

IMAGES = Path(__file__).resolve().parents[2] / "shared/data/images"
needs_images = pytest.mark.skipif(not IMAGES.is_dir(), reason=f"{IMAGES} is absent")

FILTERS = {"nearest": Image.NEAREST, "bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}
# Height and width, of the picture and of the result.
RESIZES = [
    ((97, 131), (32, 48)),
    ((20, 13), (57, 64)),
    ((700, 31), (9, 50)),
    ((100, 100), (80, 91)),
    ((100, 100), (80, 90)),
    ((48, 60), (24, 30)),
    ((33, 33), (33, 33)),
    ((1, 1), (5, 4)),
    ((40, 50), (1, 1)),
]


def noise(height, width, channels=3):
    """Half of the levels are black or white, so that a bicubic filter overshoots."""
    levels = np.random.default_rng(height * width).integers(-128, 384, (height, width, channels))
    return levels.clip(0, 255).astype(np.uint8)


def encode(picture, kind, **options):
    file = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(file, kind, **options)
    return file.getvalue()


def assert_levels(actual, expected, within):
    expected = np.atleast_3d(np.asarray(expected)).astype(np.float32)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= within


@pytest.fixture
def through(softneuro, tmp_path):
    """through(file, preprocess) is what a model gets of a picture. With no preprocess Net, the decoded pixels."""

    def identity(dtype, shape):
        x, y = (onnx.helper.make_tensor_value_info(name, dtype, shape) for name in "xy")
        graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
        onnx.save(onnx.helper.make_model(graph), tmp_path / "main.onnx")
        return tmp_path / "main.onnx"

    def run(file, preprocess=None, status=0):
        if isinstance(file, bytes):
            (tmp_path / "picture.png").write_bytes(file)  # JPEG too: the content decides
            file = tmp_path / "picture.png"
        if preprocess is None:
            model = identity(onnx.TensorProto.UINT8, ["height", "width", "channels"])
        else:
            model = tmp_path / "model.dnn"
            softneuro("import-onnx", identity(onnx.TensorProto.FLOAT, list("nabc")), model, "--preprocess", preprocess)
        process = softneuro("run", model, file, "--output", tmp_path / "out", status=status)
        return process.stderr if status else np.load(tmp_path / "out/0.npy")

    return run


@pytest.fixture
def fit(through, tmp_path):
    """fit(pixels, (height, width), **attrs) runs a preprocess Net of just a source."""

    def run(pixels, size, **attrs):
        shape = [*size, 1 if attrs.get("format") == "gray" else 3]
        source = {"type": "source", "params": {"shape": shape}, "attrs": attrs}
        (tmp_path / "fit.json").write_text(json.dumps({"layers": [source, {"type": "sink"}]}))
        return through(encode(pixels, "PNG"), tmp_path / "fit.json")[0]

    return run


@needs_images
def test_pngsuite(through):
    files = sorted((IMAGES / "pngsuite").glob("*.png"))
    assert len(files) > 150
    for file in files:
        expected = np.array(json.loads((IMAGES / f"pngsuite-pixels/{file.stem}.json").read_text()))
        if file.stem.endswith("16"):
            expected >>= 8  # the suite's own 8-bit values are these for colour, and up to a level away for grey
        pixels = through(file)
        rgba = np.asarray(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGBA"))
        np.testing.assert_array_equal(rgba.ravel(), expected, err_msg=file.name)


@needs_images
@pytest.mark.parametrize(
    "name", [*(f"exif/Landscape_{n}.jpg" for n in range(1, 9)), "jpeg/cymk.jpg", "jpeg/down_sampled_grayscale_prog.jpg"]
)
def test_real_jpeg(through, name):
    expected = ImageOps.exif_transpose(Image.open(IMAGES / name))
    assert_levels(through(IMAGES / name), expected if expected.mode == "L" else expected.convert("RGB"), within=1)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_modes(through, mode, progressive):
    picture = Image.frombytes(mode, (45, 37), noise(37, 45, len(mode)).tobytes())
    file = encode(picture, "JPEG", progressive=progressive)
    assert_levels(through(file), Image.open(io.BytesIO(file)).convert("L" if mode == "L" else "RGB"), within=1)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "L"), ("PNG", "RGB"), ("PNG", "RGBA")])
def test_orientation(through, kind, mode, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation  # 0 and 9 are invalid, and ignored
    file = encode(Image.frombytes(mode, (131, 70), noise(70, 131, len(mode)).tobytes()), kind, exif=exif)
    assert_levels(through(file), ImageOps.exif_transpose(Image.open(io.BytesIO(file))), within=0)


def test_16_bit_png_is_scaled(through):
    levels = np.array([[0, 257, 257 * 128, 65535]], np.uint16)
    assert through(encode(levels, "PNG")).ravel().tolist() == [0, 1, 128, 255]


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("JPEG", {}), ("JPEG", {"progressive": True})])
def test_cut_off_picture_is_an_error(through, kind, options):
    file = encode(noise(64, 64), kind, **options)
    for length in (10, 100, len(file) // 2, len(file) - 2):
        assert "cut off" in through(file[:length], status=1)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_damaged_picture_is_an_error(through, kind):
    file = encode(noise(64, 64), kind)
    middle = len(file) // 2
    assert f"can't decode the {kind}" in through(file[:middle] + file[middle + 300 :], status=1)
    assert f"can't decode the {kind}" in through(file[:middle] + bytes(300) + file[middle + 300 :], status=1)


def test_too_many_pixels(through):
    png = encode(noise(8, 8), "PNG")
    header = png[12:16] + struct.pack(">II", 60000, 60000) + png[24:29]
    assert "limit" in through(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], status=1)
    jpeg = encode(noise(8, 8), "JPEG")
    size_at = jpeg.index(b"\xff\xc0") + 5
    assert "limit" in through(jpeg[:size_at] + struct.pack(">HH", 60000, 60000) + jpeg[size_at + 4 :], status=1)


@pytest.mark.parametrize(("source", "size"), RESIZES)
@pytest.mark.parametrize("mode", FILTERS)
def test_antialiased_resize_is_pillows(fit, mode, source, size):
    pixels = noise(*source)
    picture = Image.fromarray(pixels)
    if source[0] - size[0] > max(2 * (source[1] - size[1]), 0) and int(Image.__version__.split(".")[0]) < 13:
        picture = picture.resize((source[1], size[0]), FILTERS[mode])  # the order of passes that Pillow 13 picks
    expected = picture.resize(size[::-1], FILTERS[mode])
    assert_levels(fit(pixels, size, resize_mode=mode, antialias=True), expected, within=mode != "nearest")


@pytest.mark.parametrize(("source", "size"), RESIZES)
@pytest.mark.parametrize("mode", FILTERS)
def test_plain_resize_is_opencvs(fit, mode, source, size):
    cv2 = pytest.importorskip("cv2")
    pixels = noise(*source)
    interpolation = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}[mode]
    expected = cv2.resize(pixels, size[::-1], interpolation=interpolation)
    assert_levels(fit(pixels, size, resize_mode=mode, antialias=False), expected, within=mode != "nearest")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("order", ["rgb", "bgr", "gray"])
@pytest.mark.parametrize("background", [None, [250, 120, 10]])
def test_formats_and_transparency(fit, mode, order, background):
    picture = Image.frombytes(mode, (50, 41), noise(41, 50, len(mode)).tobytes())
    paper = Image.new("RGBA", picture.size, tuple(background or [255] * 3))
    opaque = Image.alpha_composite(paper, picture.convert("RGBA")).convert("L" if order == "gray" else "RGB")
    expected = np.asarray(opaque.resize((23, 30), Image.BILINEAR))
    attrs = {"background_color": background} if background else {}
    actual = fit(picture, (30, 23), format=order, antialias=True, **attrs)
    assert_levels(actual, expected[..., ::-1] if order == "bgr" else expected, within=1)


@pytest.mark.parametrize(
    ("source", "resized", "corner"),
    [((50, 100), (16, 32), (8, 0)), ((64, 22), (32, 11), (0, 10)), ((1, 500), (1, 32), (15, 0))],
)
def test_letterbox(fit, source, resized, corner):
    pixels = noise(*source)
    expected = Image.new("RGB", (32, 32), (1, 2, 200))
    expected.paste(Image.fromarray(pixels).resize(resized[::-1], Image.BILINEAR), corner[::-1])
    actual = fit(pixels, (32, 32), format="bgr", antialias=True, keep_ar=True, padding_color=[1, 2, 200])
    assert_levels(actual[..., ::-1], expected, within=1)


def resize_and_crop(pixels, short_side, crop, mode):
    """What torchvision's Resize and CenterCrop do to a Pillow picture."""
    height, width = (int(short_side * side / min(pixels.shape[:2])) for side in pixels.shape[:2])
    top, left = (round((side - crop) / 2) for side in (height, width))
    resized = np.asarray(Image.fromarray(pixels).resize((width, height), FILTERS[mode]))
    return resized[top : top + crop, left : left + crop]


@pytest.mark.parametrize("mode", FILTERS)
def test_centre_crop(fit, mode):
    pixels = noise(75, 211)
    actual = fit(pixels, (21, 21), resize_mode=mode, antialias=True, short_side=32)
    assert_levels(actual, resize_and_crop(pixels, 32, 21, mode), within=mode != "nearest")


# Margins of 33 and 35 are halved to the even number: 16 and 18.
@pytest.mark.parametrize("source", [(375, 500), (500, 333), (256, 257), (259, 256), (60, 47), (1201, 1599)])
def test_imagenet_preset(through, source):
    pixels = noise(*source)
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    actual = through(encode(pixels, "PNG"), "imagenet")
    assert actual.shape == (1, 3, 224, 224)
    levels = (actual[0].transpose(1, 2, 0) * deviation + mean) * 255
    np.testing.assert_allclose(levels, levels.round(), atol=1e-3)
    assert_levels(levels.round(), resize_and_crop(pixels, 256, 224, "bilinear"), within=1)
