"""HEIC and AVIF, as Pillow's plugins write and read them."""

import numpy as np
import pillow_avif  # noqa: F401
import pillow_heif
import pytest
from PIL import Image, ImageOps

from layouts import Reading, fill
from pictures import distance, load, scene

pillow_heif.register_heif_opener()
ORIENTATION = 0x112


@pytest.mark.parametrize("kind", ["heic", "avif"])
@pytest.mark.parametrize(("chroma", "subsampling"), [(444, "4:4:4"), (420, "4:2:0")])
def test_every_orientation_is_turned_once(tmp_path, kind, chroma, subsampling):
    pixels = np.asarray(Image.fromarray(scene(6, 8)).resize((102, 70), Image.Resampling.BICUBIC))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        path = tmp_path / f"{orientation}.{kind}"
        Image.fromarray(pixels).save(
            path, exif=exif.tobytes(), quality=95, chroma=chroma, subsampling=subsampling
        )
        [ours] = load([], path)
        theirs = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        assert ours.shape == theirs.shape == ((102, 70, 3) if orientation > 4 else (70, 102, 3))
        # Decoders interpolate halved colours in their own ways.
        assert distance(ours, theirs) < 2.01 if chroma == 444 else np.abs(ours - theirs).mean() < 2, path


@pytest.mark.parametrize("kind", ["heic", "avif"])
def test_transparency_lies_over_white_and_damage_is_named(tmp_path, kind):
    pixels = np.zeros((64, 64, 4), np.uint8)
    pixels[:, 32:] = [200, 0, 0, 255]
    Image.fromarray(pixels).save(path := tmp_path / f"a.{kind}", quality=95)
    [ours] = load([], path)
    assert distance(ours[8, [8, 56]], [[255, 255, 255], [200, 0, 0]]) < 4
    path.write_bytes(path.read_bytes()[:-30])
    assert load([], path)[0].startswith(f"error: {path}: cannot be read as {kind.upper()}")


def test_ten_bits_are_a_photo_like_any_other(tmp_path):
    pixels = np.linspace(0, 65535, 64).astype(np.uint16)[None, :, None].repeat(64, 0).repeat(3, 2)
    pillow_heif.from_bytes("RGB;16", (64, 64), pixels.tobytes()).save(tmp_path / "a.heic", quality=95)
    assert distance(load([], tmp_path / "a.heic")[0], pixels / 257) < 3


def test_a_class_of_phone_photos_is_a_class(gradus):
    fill(gradus.folder / "photos", "{label}/{i}.jpg", {"a": 3})
    fill(gradus.folder / "photos", "{label}/{i}.HEIC", {"b": 2})
    assert Reading(gradus, "photos").train == {"a": 3, "b": 2}
