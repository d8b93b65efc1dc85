"""The transforms that follow TensorFlow's rules. JAX and Python's colorsys share most of them. TensorFlow's
own results are recorded."""

import colorsys

import jax
import numpy as np
import pytest
from PIL import Image

from pictures import assert_same_distribution, coordinates, distance, load, scene
from record_tensorflow import BOXES, COLOURS, FILTERS, RECORDED, SCALES, SIZES

EXACT = 0.01
TENSORFLOW = np.load(RECORDED)


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(TENSORFLOW["photo"]).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def floats(path):
    return np.asarray(Image.open(path), np.float32)


def resized(path, size, name):
    """From the file's bytes, and from floats."""
    step = {"resize": {"size": size, "filter": name, "antialias": False}}
    return load([step], path)[0], load([{"flip": 1}, {"flip": 1}, step], path)[0]


def jittered(path, before=(), **amounts):
    ranges = {name: amount if name == "clip" else [amount] * 2 for name, amount in amounts.items()}
    return load([*before, {"color_jitter": {"like": "tensorflow", **ranges}}], path)[0]


def test_bilinear_resizing_keeps_fractions(tmp_path):
    Image.fromarray(np.uint8([[0, 10]])).save(tmp_path / "row.png")
    for row in resized(tmp_path / "row.png", [1, 4], "bilinear"):
        assert row[0, :, 0] == pytest.approx([0, 2.5, 7.5, 10], abs=1e-4)


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"])
def test_resizing_without_antialiasing_equals_jaxs(photo, name):
    expected = jax.image.resize(floats(photo), (13, 77, 3), name, antialias=False)
    assert max(distance(pixels, expected) for pixels in resized(photo, [13, 77], name)) < EXACT


@pytest.mark.parametrize(("height", "width"), SIZES)
def test_area_is_the_mean_of_what_is_covered(photo, height, width):
    rows = floats(photo).repeat(height, 0).reshape(height, 36, 50, 3).mean(1)
    expected = rows.repeat(width, 1).reshape(height, width, 50, 3).mean(2)
    assert max(distance(pixels, expected) for pixels in resized(photo, [height, width], "area")) < EXACT


def test_a_wide_filter_reaches_beyond_the_crop_of_a_jpeg(tmp_path):
    Image.fromarray(scene(200, 300)).save(tmp_path / "photo.jpg")
    step = {"resize": {"size": [190, 280], "filter": "lanczos5", "antialias": False}}
    whole = load([step], tmp_path / "photo.jpg")[0]
    assert (
        distance(load([step, {"center_crop": 52}], tmp_path / "photo.jpg")[0], whole[69:121, 114:166]) < EXACT
    )


@pytest.mark.parametrize(
    ("size", "box"),
    [([328, 328], (24, 86, 328, 328)), ([219, 438], (78, 31, 219, 438)), ([328, 164], (24, 168, 328, 164))],
)
def test_the_central_box_is_shaped_like_the_result(tmp_path, size, box):
    pixels, (top, left, height, width) = scene(375, 500), box
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    cropped = load([{"center_resized_crop": {"size": size}}], tmp_path / "photo.png")[0]
    assert distance(cropped, pixels[top : top + height, left : left + width]) < EXACT


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_saturation_is_that_of_hsv(photo, factor):
    def saturated(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb(hue, min(saturation * factor, 1), value)

    assert (
        distance(jittered(photo, saturation=factor), np.apply_along_axis(saturated, 2, floats(photo))) < EXACT
    )


def test_brightness_adds_and_only_clip_clips(photo):
    pixels, mean = floats(photo), floats(photo).mean((0, 1))
    assert distance(jittered(photo, brightness=0.4), pixels + 102) < EXACT
    assert distance(jittered(photo, contrast=3), (pixels - mean) * 3 + mean) < EXACT
    assert distance(jittered(photo, brightness=0, clip=[0.2, 0.6]), pixels.clip(51, 153)) < EXACT


def boxes(path, count, scale, ratio):
    """Top, left, height and width."""
    crop = {"size": 64, "scale": scale, "ratio": ratio, "filter": "nearest", "like": "tensorflow"}
    corners = np.rint(
        [x[[0, -1], [0, -1], :2] for x in load([{"random_resized_crop": crop}], path, epochs=count)]
    )
    return np.hstack([corners[:, 0] - 1, corners[:, 1] - corners[:, 0] + 1])


def test_a_distorted_box_has_a_uniform_height_and_covers_a_tenth(tmp_path):
    path = coordinates(tmp_path, 40, 40)
    top, _, height, width = boxes(path, 400, [0.01, 1], [1, 1]).T
    assert (height == width).all()
    assert_same_distribution(height[:, None], np.arange(13, 41).repeat(50)[:, None])
    assert (top + height < 40).sum() == (height < 40).sum()
    assert (boxes(path, 3, [0.9, 1], [3, 4]) == [0, 0, 40, 40]).all()


@pytest.mark.parametrize("name", FILTERS)
def test_resizing_equals_tensorflows(photo, name):
    for size in SIZES:
        expected = TENSORFLOW[f"{name} {size}"]
        # TensorFlow rounds the position of a bicubic sample to 1/1024 of a pixel.
        limit = 255 / 1024 if name == "bicubic" else EXACT
        assert max(distance(x, expected) for x in resized(photo, size, name.replace("llcubic", "ll"))) < limit


@pytest.mark.parametrize(("name", "amount"), COLOURS)
def test_colours_equal_tensorflows_also_below_zero(photo, name, amount):
    ours = jittered(photo, [{"normalize": {"mean": 0.45, "std": 0.25}}], **{name: amount})
    assert distance(ours, 255 * TENSORFLOW[name]) < EXACT


@pytest.mark.parametrize("scale", SCALES)
def test_boxes_are_distributed_like_tensorflows(tmp_path, scale):
    ours = boxes(coordinates(tmp_path, 30, 40), BOXES, scale, [0.75, 1.33])
    assert_same_distribution(ours, np.int64(TENSORFLOW[f"boxes {scale}"]))
