import csv
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from harness import public_data
from pictures import distance, load, scene

FORMATS = ["jpg", "png", "webp", "gif", "bmp", "tif"]
ORIENTATION = 0x112


def saved(path, image, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


def as_pillow_reads(path):
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def png(width, height, depth, color_type, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, depth, color_type))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_the_public_samples_decode_as_expected_or_are_refused_by_name():
    folder = public_data("formats")
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    for row, pixels in zip(rows, load([], *(folder / row["path"] for row in rows)), strict=True):
        path = folder / row["path"]
        if row["valid"] == "no":
            assert pixels.startswith(f"error: {path}: ")
            continue
        assert not isinstance(pixels, str), pixels
        assert pixels.shape == (int(row["height"]), int(row["width"]), 3), path
        expected = [float(row[f"mean_{channel}"]) for channel in "rgb"]
        np.testing.assert_allclose(pixels.mean((0, 1), np.float64), expected, atol=0.6, err_msg=str(path))
        # Pillow clips 16-bit grey, and misreads these runs.
        if not Image.open(path).mode.startswith("I") and "pal4rle" not in path.name:
            assert distance(pixels, as_pillow_reads(path)) < 1.01, path
    runs, plain = load([], folder / "other/bmpsuite_pal4rle.bmp", folder / "other/bmpsuite_pal4.bmp")
    assert distance(runs, plain) == 0


def test_a_flat_colour_is_the_same_in_every_kind_of_jpeg(tmp_path):
    flat = Image.new("RGB", (24, 16), (200, 40, 90))
    files = [saved(tmp_path / "plain.jpg", flat), saved(tmp_path / "progressive.jpg", flat, progressive=True)]
    files.append(saved(tmp_path / "cmyk.jpg", flat.convert("CMYK")))
    # YCCK is the YCbCr of the inks, with the last byte of Adobe's marker at 2. Pillow inverts its inks.
    ycc = (
        Image.new("RGB", (1, 1), flat.convert("CMYK").getpixel((0, 0))[:3]).convert("YCbCr").getpixel((0, 0))
    )
    files.append(saved(tmp_path / "ycck.jpg", Image.new("CMYK", flat.size, (*(255 - v for v in ycc), 0))))
    content = bytearray(files[-1].read_bytes())
    content[content.index(b"Adobe") + 11] = 2
    files[-1].write_bytes(content)
    *colored, grey = load([], *files, saved(tmp_path / "grey.jpg", Image.new("L", (8, 8), 77)))
    assert max(distance(pixels, flat) for pixels in colored) <= 3
    assert distance(grey, np.full((8, 8, 3), 77)) < 0.01


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    values = np.array([[0, 32768, 65535]], np.uint16)
    (tmp_path / "rgb.png").write_bytes(png(3, 1, 16, 2, b"\0" + values.repeat(3).astype(">u2").tobytes()))
    for pixels in load(
        [], tmp_path / "rgb.png", saved(tmp_path / "a.png", values), saved(tmp_path / "a.tif", values)
    ):
        assert distance(pixels, np.dstack([values / 257] * 3)) < 0.51


def test_transparency_lies_over_white(tmp_path):
    colors = np.array([[[255, 0, 0, 255], [0, 200, 0, 128], [0, 0, 255, 0]]], np.uint8)
    palette = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    palette.putpalette(colors.tobytes(), "RGBA")
    files = [saved(tmp_path / f"a.{kind}", colors, lossless=True) for kind in ("png", "webp", "tif")]
    for pixels in load([], *files, saved(tmp_path / "palette.png", palette)):
        assert distance(pixels, [[[255, 0, 0], [127, 227, 127], [255, 255, 255]]]) < 0.01
    [grey] = load([], saved(tmp_path / "grey.tif", colors[..., [1, 3]]))
    assert distance(grey, [[[0] * 3, [227] * 3, [255] * 3]]) < 0.01


@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "tif"])
def test_every_orientation_loads_upright(tmp_path, kind):
    files = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        files.append(
            saved(tmp_path / f"{orientation}.{kind}", scene(70, 101), exif=exif, compression="tiff_lzw")
        )
    for path, whole, part in zip(
        files, load([], *files), load([{"center_crop": [9, 21]}], *files), strict=True
    ):
        upright = as_pillow_reads(path)
        top, left = round((upright.height - 9) / 2), round((upright.width - 21) / 2)
        assert distance(whole, upright) < 0.01, path
        assert distance(part, upright.crop((left, top, left + 21, top + 9))) < 0.01, path


@pytest.mark.parametrize(
    "exif", [b"", b"MM\0*\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff\x12\x01\x03", b"junk"]
)
def test_broken_exif_turns_nothing(tmp_path, exif):
    plain = saved(tmp_path / "plain.jpg", scene(20, 30))
    assert distance(*load([], saved(tmp_path / "a.jpg", scene(20, 30), exif=b"Exif\0\0" + exif), plain)) == 0


def test_the_content_decides_the_format(tmp_path):
    files = [
        saved(tmp_path / f"a.{kind}", scene(20, 30)).rename(tmp_path / f"{kind}.JPG") for kind in FORMATS
    ]
    for path, pixels in zip(files, load([], *files), strict=True):
        assert distance(pixels, as_pillow_reads(path)) < 0.01, path


def test_a_file_that_is_cut_short_is_refused_whichever_part_is_wanted(tmp_path):
    files = [saved(tmp_path / f"a.{kind}", scene(200, 200)) for kind in FORMATS]
    files.append(saved(tmp_path / "progressive.jpg", scene(200, 200), progressive=True))
    for path in files:
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    for path, refusal in zip(files, load([{"center_crop": 8}], *files), strict=True):
        assert isinstance(refusal, str), path
        assert refusal.startswith(f"error: {path}: cannot be read as ")


def test_a_jpeg_may_lack_its_end_marker_or_have_more_after_it(tmp_path):
    clean = saved(tmp_path / "clean.jpg", scene(40, 40))
    (tmp_path / "less.jpg").write_bytes(clean.read_bytes()[:-2])
    (tmp_path / "more.jpg").write_bytes(clean.read_bytes() + b"a video follows" * 100)
    expected, *others = load([], clean, tmp_path / "less.jpg", tmp_path / "more.jpg")
    assert [distance(pixels, expected) for pixels in others] == [0, 0]


def test_a_claim_past_the_pixel_limit_is_refused(tmp_path):
    (tmp_path / "a.png").write_bytes(png(30000, 30000, 8, 0, b"\0" * 100))
    jpeg, gif, bmp = (
        bytearray(saved(tmp_path / f"a.{kind}", scene(8, 8)).read_bytes()) for kind in ("jpg", "gif", "bmp")
    )
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 30000, 30000)
    struct.pack_into("<HH", gif, 6, 30000, 30000)
    struct.pack_into("<ii", bmp, 18, 30000, 30000)
    for kind, content in {"jpg": jpeg, "gif": gif, "bmp": bmp}.items():
        (tmp_path / f"a.{kind}").write_bytes(content)
    for refusal in load([], *tmp_path.iterdir()):
        assert refusal.endswith("it has 30,000 x 30,000 pixels, and the limit is 500,000,000 in all")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_read_or_refused(tmp_path, kind):
    random = np.random.default_rng(0)
    content = np.fromfile(saved(tmp_path / f"a.{kind}", scene(12, 12)), np.uint8)
    files = [tmp_path / str(i) for i in range(200)]
    for path in files:
        damaged = content.copy()
        damaged[random.integers(0, min(len(content), 300), 2)] = random.integers(0, 32, 2)
        damaged.tofile(path)
    for path, result in zip(files, load([{"center_crop": 12}], *files), strict=True):
        assert (
            result.startswith(f"error: {path}: ") if isinstance(result, str) else result.shape == (12, 12, 3)
        )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_orientation_in_xmp_or_in_a_text_chunk_turns_a_picture_as_in_pillow(tmp_path, orientation):
    attribute = f'<rdf:Description tiff:Orientation="{orientation}"/>'
    element = f"<tiff:Orientation>{orientation}</tiff:Orientation>"
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    digits = exif.tobytes().hex()
    profile = f"\nexif\n{len(digits) // 2:8}\n{digits[:36]}\n{digits[36:]}\n"

    def with_text(name, add, *arguments, **options):
        chunks = PngImagePlugin.PngInfo()
        add(chunks, *arguments, **options)
        return saved(tmp_path / f"{name}.png", pixels, pnginfo=chunks)

    pixels, chunk = scene(16, 24), PngImagePlugin.PngInfo
    files = [
        saved(tmp_path / "attribute.jpg", pixels, xmp=attribute.encode()),
        saved(tmp_path / "element.webp", pixels, xmp=element.encode(), lossless=True),
        saved(tmp_path / "both.jpg", pixels, xmp=b'tiff:Orientation="6"', exif=exif),
        with_text("xmp", chunk.add_itxt, "XML:com.adobe.xmp", attribute),
        with_text("zipped_xmp", chunk.add_itxt, "XML:com.adobe.xmp", element, "en", "title", zip=True),
        with_text("profile", chunk.add_text, "Raw profile type exif", profile),
        with_text("zipped_profile", chunk.add_text, "Raw profile type exif", profile, zip=True),
        saved(tmp_path / "xmp.tif", pixels, tiffinfo={700: attribute.encode()}, compression="tiff_lzw"),
    ]
    for file, ours in zip(files, load([], *files), strict=True):
        assert ours.shape[:2] == ((24, 16) if orientation > 4 else (16, 24)), file
        assert distance(ours, as_pillow_reads(file)) < 1.01, file
