import numpy as np
import pytest
from PIL import Image

from harness import identical
from pictures import load, scene


@pytest.mark.parametrize("size", [5, 24, 100])
def test_the_cache_changes_no_bit(tmp_path, size):
    picture, files = Image.fromarray(scene(203, 317)), []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        files.append(tmp_path / f"{orientation}.jpg")
        kind = {"subsampling": orientation % 3, "progressive": orientation % 4 == 0}
        picture.save(files[-1], exif=exif, **kind)
    for name, mode in {"grey.jpg": "L", "inks.jpg": "CMYK", "a.png": "RGB", "a.webp": "RGB"}.items():
        files.append(tmp_path / name)
        picture.convert(mode).save(files[-1])
    whole = files[0].read_bytes()
    files.append(tmp_path / "damaged.jpg")
    files[-1].write_bytes(whole[: len(whole) * 9 // 10] + b"\xff\xd9")
    for path in files:  # Only what is not far larger than its file is kept.
        path.write_bytes(path.read_bytes() + bytes(100_000))

    transforms = [{"random_resized_crop": {"size": size, "filter": "bicubic"}}]
    plain, cached = (load(transforms, *files, *flag, epochs=30) for flag in ([], ["--cached"]))
    assert {isinstance(pixels, str) for pixels in plain[len(files) - 1 :: len(files)]} == {False, True}
    for expected, actual in zip(plain, cached, strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_a_run_keeps_pictures_in_the_room_that_it_has_and_stays_the_same(gradus):
    noise = np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)
    for i in range(48):
        (folder := gradus.folder / "photos" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(noise, 9 * i, 0)).save(folder / f"{i}.bmp")
    settings = {"model__name": "mnist_cnn", "model__input_size": 8, "num_epochs": 2, "threads": 2}
    roomy = gradus.measure("photos", **settings)
    assert roomy.peak < roomy.planned
    limit = roomy.planned - 26  # The files take 34 MiB, so this leaves about 8.
    tight = gradus.measure("photos", **settings, memory_limit=f"{limit}MiB")
    assert tight.peak < min(limit, roomy.peak - 20)
    assert identical(tight.weights, roomy.weights)
