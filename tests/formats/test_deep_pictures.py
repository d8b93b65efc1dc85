"""Pictures of more than 8 bits, of floats, or with further bands."""

import json

import numpy as np
import onnx
import pytest
import tifffile
from PIL import Image

from layouts import TINY, Reading
from pictures import distance, load, scene


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tile": (16, 32)},
        {"planarconfig": "separate"},
        {"byteorder": ">", "compression": "zlib", "rowsperstrip": 7},
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "f2", "f4", "f8"])
def test_tiff_samples_of_any_type_and_arrangement(tmp_path, dtype, options):
    shares = np.dstack([scene(37, 45), scene(37, 45, 1)[..., :2]]) / 255
    low, high = (0, 1) if dtype[0] == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    bands = (low + shares * (high - low)).astype(dtype)
    apart = "planarconfig" in options
    options = {"planarconfig": "contig", "photometric": "minisblack"} | options
    tifffile.imwrite(tmp_path / "a.tif", bands.transpose(2, 0, 1) if apart else bands, **options)
    assert distance(load([], tmp_path / "a.tif")[0], 255 * shares[..., :3]) < 1.01


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_fourth_band_is_alpha_only_if_its_tag_says_so(gradus, dtype):
    bands = np.full((8, 8, 4), [0.2, 0.4, 0.6, 0]) * np.iinfo(dtype).max
    for name, kind in {"a/1": "unspecified", "b/1": "unassalpha"}.items():
        (gradus.folder / "data" / name).parent.mkdir(parents=True)
        tifffile.imwrite(
            gradus.folder / f"data/{name}.tif", bands.astype(dtype), photometric="rgb", extrasamples=[kind]
        )
    infrared, clear = load([], gradus.folder / "data/a/1.tif", gradus.folder / "data/b/1.tif")
    assert distance(infrared[0, 0], [51, 102, 153]) < 0.01
    assert clear.min() == 255
    assert "the first three are read as RGB; band 4 is left out" in Reading(gradus, "data").notes


def test_near_infrared_that_is_tagged_as_alpha_is_a_band_too(gradus):
    bands = np.dstack([scene(8, 8), scene(8, 8, 1)[..., 0] // 2])
    for name in "ab":
        (gradus.folder / "data" / name).mkdir(parents=True)
        Image.fromarray(bands).save(gradus.folder / f"data/{name}/1.tif")
    assert distance(load([], gradus.folder / "data/a/1.tif")[0], bands[..., :3]) < 0.01
    assert "band 4 is left out" in Reading(gradus, "data").notes


def test_pgm_and_ppm_as_pillow_reads_them(tmp_path):
    Image.fromarray(scene(9, 7)).save(tmp_path / "a.ppm")
    Image.fromarray(scene(9, 7)[..., 0]).save(tmp_path / "a.pgm")
    (tmp_path / "text.pgm").write_text("P2\n# a comment\n3 1 # another\n15\n0 5\n15\n")
    (tmp_path / "text.ppm").write_text("P3 1 1 255 10 20 30")
    files = sorted(tmp_path.iterdir())
    for file, ours in zip(files, load([], *files), strict=True):
        assert distance(ours, Image.open(file).convert("RGB")) < 0.01, file
    (tmp_path / "deep.pgm").write_bytes(b"P5 2 1 1023\n\x01\x55\x03\xff")
    assert distance(load([], tmp_path / "deep.pgm")[0][0, :, 0], [85, 255]) < 0.01


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bytes(128) + b"DICM", "is in DICOM"),
        (b"\0\0\0\x0cJXL \r\n", "is in JPEG XL"),
        (b"\0\0\0\x14ftypqt  \0\0\0\0qt  ", "is in a video format"),
        (b"P5 9 9 255\nabc", "cannot be read as PGM: it is cut short"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_its_format(tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    assert cause in load([], tmp_path / "a.jpg")[0]


def write_figures(folder, convert, ending, count=40):
    """Bars that stand or lie, from 0 to 1, over noise."""
    random = np.random.default_rng(0)
    for i in range(count):
        shares = random.uniform(0, 0.3, (8, 8))
        shares[random.integers(8)] = random.uniform(0.8, 1, 8)
        (folder / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(convert(shares.T if i % 2 else shares)).save(folder / "ab"[i % 2] / f"{i}.{ending}")
    return folder


@pytest.mark.parametrize(
    ("low", "high", "dtype", "ending"),
    [(0, 4096, "u2", "png"), (-1000, 3000, "f4", "tif"), (0.001, 0.002, "f4", "tif")],
)
def test_one_range_is_found_kept_and_used(gradus, low, high, dtype, ending):
    deep = write_figures(
        gradus.folder / "deep", lambda x: (low + x * (high - low)).astype(dtype), ending, 400
    )
    run = gradus.train(deep, *TINY, num_epochs=4, optimizer__learning_rate=0.02)
    found = run.config["data"]["pixel_range"]
    np.testing.assert_allclose(found, [low, high], atol=0.07 * (high - low))
    assert run.logged("eval", "accuracy")[-1] > 0.95
    metadata = {
        entry.key: entry.value for entry in onnx.load(run.folder / "export/model.onnx").metadata_props
    }
    assert json.loads(metadata["pixel_range"]) == found

    numbers = np.asarray(Image.open(deep / f"a/0.{ending}"), np.float64)
    Image.fromarray(np.rint(255 * (numbers - found[0]) / (found[1] - found[0])).astype("u1")).save(
        gradus.folder / "8.png"
    )
    lines = gradus("predict", run.export, deep / f"a/0.{ending}", "8.png", "--json").stdout.splitlines()
    first, second = (json.loads(line)["probabilities"] for line in lines)
    np.testing.assert_allclose(first, second, rtol=1e-5)


def test_hot_pixels_and_marks_for_missing_data_do_not_widen_the_range(gradus):
    deep = write_figures(gradus.folder / "deep", lambda x: (1000 * x).astype("f4"), "tif")
    pixels = np.full((8, 8), -9999, "f4")
    pixels[0, :3] = 65535, np.nan, 500
    Image.fromarray(pixels).save(deep / "a/hot.tif")
    assert gradus.train(deep, *TINY, num_epochs=1).config["data"]["pixel_range"] == [0, 1024]
    assert gradus.train(deep, *TINY, num_epochs=1, data__pixel_range="[-5, 50]").config["data"][
        "pixel_range"
    ] == [-5, 50]
    assert "give [low, high]" in gradus.refuses(deep, data__pixel_range="[5, 5]")


def test_a_model_of_8_bit_pictures_scales_deeper_ones_by_their_type(gradus):
    plain = write_figures(gradus.folder / "plain", lambda x: (16 * x).astype("u1"), "png")
    deep = write_figures(gradus.folder / "deep", lambda x: 257 * (16 * x).astype("u2"), "png")
    run = gradus.train(plain, *TINY, num_epochs=1)
    assert run.config["data"]["pixel_range"] is None
    first, second = (
        json.loads(gradus("predict", run.folder, f / "a/0.png", "--json").stdout) for f in (plain, deep)
    )
    assert first["probabilities"] == second["probabilities"]
