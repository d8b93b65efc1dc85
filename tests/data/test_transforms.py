import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torchvision import transforms
from torchvision.transforms import InterpolationMode, autoaugment
from torchvision.transforms import functional as tv

from pictures import assert_same_distribution, coordinates, distance, load, scene

EXACT = 0.01


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(scene(36, 50)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def pixels_of(tensor):
    return 255 * tensor.permute(1, 2, 0).numpy()


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "lanczos3"])
def test_resizing_and_cropping_give_pillows_very_pixels(tmp_path, name):
    sizes = [(333, 500), (500, 375), (240, 180), (235, 235), (31, 900), (1, 1), (700, 901)]
    files = [tmp_path / f"{i}.jpg" for i in range(len(sizes))]
    for path, size in zip(files, sizes, strict=True):
        Image.fromarray(scene(*size)).save(path, quality=90)
    resize, mode = {"resize": {"size": 235, "filter": name}}, InterpolationMode(name.rstrip("3"))
    for path, pixels in zip(files, load([resize, {"center_crop": 224}], *files), strict=True):
        assert distance(pixels, tv.center_crop(tv.resize(Image.open(path), 235, mode), 224)) < EXACT, path
    for path, pixels in zip(files, load([{"center_crop": 300}, resize], *files), strict=True):
        expected = tv.resize(tv.center_crop(Image.open(path), 300), 235, mode)
        if min(Image.open(path).size) >= 300:  # Padding makes floats, which are not rounded.
            assert distance(pixels, expected) < EXACT, path


def test_a_jpeg_that_is_shrunk_while_it_is_decoded_stays_close_to_pillow(tmp_path):
    files = [tmp_path / f"{orientation}.jpg" for orientation in range(1, 9)]
    image = Image.fromarray(scene(1003, 1301))
    for orientation, path in enumerate(files, 1):
        exif = Image.Exif()
        exif[0x112] = orientation
        image.save(path, quality=90, exif=exif)
    for size in (235, 120, 60):
        steps = [{"resize": {"size": size, "filter": "bicubic"}}, {"center_crop": size}]
        for path, pixels in zip(files, load(steps, *files), strict=True):
            upright = ImageOps.exif_transpose(Image.open(path))
            expected = np.asarray(tv.center_crop(tv.resize(upright, size, InterpolationMode.BICUBIC), size))
            assert np.abs(pixels - expected).mean() < 0.5, (path, size)


def jitter(name, amount):
    return {"color_jitter": {name: [amount, amount]}}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"flip": 1}, tv.hflip),
        ({"vertical_flip": 1}, tv.vflip),
        ({"center_crop": [41, 57]}, lambda x: tv.center_crop(x, [41, 57])),
        ({"pad": [1, 2, 3, 4]}, lambda x: tv.pad(x, [3, 1, 4, 2])),
        ({"pad": {"size": [2, 5], "fill": 0.25}}, lambda x: tv.pad(x, [5, 2], 0.25)),
        (
            {"pad": {"size": [1, 2, 3, 4], "padding": "reflect"}},
            lambda x: tv.pad(x, [3, 1, 4, 2], 0, "reflect"),
        ),
        ({"pad": {"size": 7, "padding": "symmetric"}}, lambda x: tv.pad(x, [7], 0, "symmetric")),
        ({"grayscale": 1}, lambda x: tv.rgb_to_grayscale(x, 3)),
        ({"rotate": [25, 25]}, lambda x: tv.rotate(x, 25, InterpolationMode.BILINEAR)),
        ({"rotate": {"degrees": [-70, -70], "filter": "nearest"}}, lambda x: tv.rotate(x, -70)),
        (jitter("brightness", 1.4), lambda x: tv.adjust_brightness(x, 1.4)),
        (jitter("contrast", 1.7), lambda x: tv.adjust_contrast(x, 1.7)),
        (jitter("saturation", 0.3), lambda x: tv.adjust_saturation(x, 0.3)),
        (jitter("hue", 0.2), lambda x: tv.adjust_hue(x, 0.2)),
        (jitter("hue", -0.5), lambda x: tv.adjust_hue(x, -0.5)),
        (
            {"normalize": {"mean": [0.1, 0.2, 0.3], "std": [0.5, 1, 2]}},
            lambda x: tv.normalize(x, [0.1, 0.2, 0.3], [0.5, 1, 2]),
        ),
    ],
)
def test_a_transform_equals_torchvisions(photo, ours, theirs):
    assert distance(load([ours], photo)[0], pixels_of(theirs(tv.to_tensor(Image.open(photo))))) < EXACT


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
def test_resizing_floats_equals_torchvisions(photo, name):
    steps = [
        {"flip": 1},
        {"center_crop": 30},
        {"resize": {"size": [13, 44], "filter": name}},
        {"center_crop": 9},
    ]
    middle = tv.center_crop(tv.hflip(tv.to_tensor(Image.open(photo))), 30)
    expected = tv.center_crop(tv.resize(middle, [13, 44], InterpolationMode(name)), 9)
    assert distance(load(steps, photo)[0], pixels_of(expected)) < EXACT


def test_random_resized_crops_are_distributed_like_torchvisions(tmp_path):
    path = coordinates(tmp_path, 24, 36)
    torch.manual_seed(0)
    crop, image = transforms.RandomResizedCrop(40, (0.35, 1)), Image.open(path)

    def corners(pixels):
        return np.rint(np.asarray(pixels)[[0, -1], [0, -1], :2]).ravel()

    ours = load([{"random_resized_crop": {"size": 40, "scale": [0.35, 1]}}], path, epochs=1500)
    assert_same_distribution([corners(x) for x in ours], [corners(crop(image)) for _ in ours])


def test_erased_parts_are_distributed_like_torchvisions(tmp_path):
    path = coordinates(tmp_path, 30, 40)
    torch.manual_seed(0)
    erase, image = transforms.RandomErasing(), tv.to_tensor(Image.open(path))

    def hole(pixels):
        rows, columns = np.nonzero(pixels[..., 0] == 0)
        return [rows.min(), columns.min(), rows.max(), columns.max(), len(rows)] if len(rows) else [-1] * 5

    ours = load(["random_erasing"], path, epochs=1500)
    assert_same_distribution([hole(x) for x in ours], [hole(pixels_of(erase(image))) for _ in ours])


def test_quarter_turns_give_all_four(tmp_path):
    path = coordinates(tmp_path, 2, 3)
    turned = load(["quarter_turns", {"pad": 1}], path, epochs=40)
    expected = [np.pad(np.rot90(np.asarray(Image.open(path)), k), [(1, 1), (1, 1), (0, 0)]) for k in range(4)]
    assert {str(np.rint(x).astype(int).tolist()) for x in turned} == {str(x.tolist()) for x in expected}


def test_cutout_lies_anywhere_inside(tmp_path):
    holes = [
        np.argwhere(x[..., 0] == 0) for x in load([{"cutout": 3}], coordinates(tmp_path, 4, 5), epochs=80)
    ]
    assert {(*hole[0], len(hole)) for hole in holes} == {
        (top, left, 9) for top in (0, 1) for left in (0, 1, 2)
    }


@pytest.mark.parametrize(("padding", "mode"), [("zeros", "constant"), ("reflect",) * 2, ("symmetric",) * 2])
def test_translation_reaches_each_shift_and_pads_from_what_remains(tmp_path, padding, mode):
    step = {"translate": {"fraction": [0, 0.4], "padding": padding}}
    rows = {tuple(np.rint(x[0, :, 1])) for x in load([step], coordinates(tmp_path, 2, 5), epochs=60)}
    row = np.arange(1, 6)
    expected = {tuple(np.pad(row[: 5 - by], (by, 0), mode)) for by in range(3)}
    assert rows == expected | {tuple(np.pad(row[by:], (0, by), mode)) for by in range(3)}


def test_trivial_augment_draws_from_torchvisions_operations(photo):
    image = tv.pil_to_tensor(Image.open(photo))
    names, outcomes = [], []
    for name, (magnitudes, signed) in transforms.TrivialAugmentWide()._augmentation_space(31).items():
        for magnitude in {
            sign * m for m in magnitudes.reshape(-1).tolist() for sign in (1, -1)[: 1 + signed]
        }:
            names.append(name)
            in_bytes = name in ("Posterize", "Solarize", "Equalize")
            # Rounded, since its 32-bit table of magnitudes has 15.999999 for a shift of 16.
            outcome = autoaugment._apply_op(
                image if in_bytes else image / 255, name, round(magnitude, 5), InterpolationMode.NEAREST, None
            )
            outcomes.append(pixels_of(outcome / 255 if in_bytes else outcome))
    outcomes, seen = np.array(outcomes, np.float32), set()
    for pixels in load(["trivial_augment"], photo, epochs=300):
        differing = (np.abs(outcomes - pixels) > EXACT).mean((1, 2, 3))
        name = names[differing.argmin()]
        # At 45 degrees the two diagonals fall between pixels, and may go to either.
        assert differing.min() <= (2 / 50 if name == "Rotate" else 0), name
        seen.add(name)
    assert seen >= set(names) - {"Identity"}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[{resize: {size: 8, filtre: bicubic}}]", "did you mean filter?"),
        ("[{resize: {size: 8, filter: lanczos}}]", "one of bilinear, bicubic"),
        ("[{resize: {filter: bicubic}}]", "resize.size is given nothing"),
        ("[{random_resized_crop: {size: 8, scale: [1, 0.5]}}]", "[low, high] within 0 to 1"),
        ("[{resize: {size: 8, antialias: 2}}]", "true or false"),
        ("[{pad: {size: 1, padding: reflect, fill: 1}}]", "pad.fill is given 1"),
        ("[{resize: [8, 12]}, quarter_turns]", "gives images of two shapes"),
        ("[{color_jitter: {hue: 0.6}}]", "a number from 0 to 0.5"),
        ("[{normalize: {mean: 0.5, std: 0.5}}, trivial_augment]", "put it before normalize"),
    ],
)
def test_a_wrong_argument_is_refused(gradus, steps, message):
    assert message in gradus.refuses(data__train_transforms=steps)
