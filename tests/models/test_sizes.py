"""Parameter counts and FLOPs, which `gradus models` works out without making any weights."""

import pytest
import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

from harness import as_arguments

# UpStride stacks a second classifier of 10 x 10 on some networks, which gradus leaves out.
EXTRA = 110
WITH_10_CLASSES = {
    "AlexNet": 58_312_746, "AlexNetQ": 58_323_690, "AlexNetToy": 1_854_570, "VGG16": 134_301_514,
    "SqueezeNet": 727_736 - EXTRA, "TinyDarknet": 6_304_666,
    "ResNet18": 11_180_810, "ResNet34": 21_288_970, "ResNet50": 38_070_794, "ResNet101": 74_888_714,
    "ResNet152": 105_212_426, "ResNet20CIFAR": 292_874, "ResNet32CIFAR": 487_306, "ResNet44CIFAR": 681_738,
    "ResNet56CIFAR": 876_170, "WideResNet28_10": 36_220_650, "WideResNet40_2": 2_232_810,
    "MobileNetV2": 2_236_682, "MobileNetV2Cifar10": 2_236_682, "MobileNetV2Cifar10_2": 2_236_682,
    "MobileNetV3Small": 1_526_802, "MobileNetV3SmallCIFAR": 1_526_802,
    "MobileNetV3Large": 4_213_562, "MobileNetV3LargeCIFAR": 4_213_562,
    "EfficientNetB0": 4_020_468 - EXTRA, "EfficientNetB1": 6_526_104 - EXTRA,
    "EfficientNetB2": 7_715_194 - EXTRA, "EfficientNetB3": 10_711_712 - EXTRA,
    "EfficientNetB4": 17_566_656 - EXTRA, "EfficientNetB5": 28_361_384 - EXTRA,
    "EfficientNetB6": 40_758_864 - EXTRA, "EfficientNetB7": 63_812_680 - EXTRA,
    "NASNetMobile": 4_243_658 - EXTRA, "NASNetLarge": 84_760_590 - EXTRA, "NASNetCIFAR": 3_318_168 - EXTRA,
    "PdartsCIFAR": 3_433_798 + 476_426,
}  # fmt: skip
WITH_1000_CLASSES = {
    "VGG16": 138_357_544, "SqueezeNet": 1_235_496, "MobileNetV2": 3_504_872, "MobileNetV3Small": 2_541_552,
    "MobileNetV3Large": 5_481_752, "EfficientNetB0": 5_288_548, "EfficientNetB1": 7_794_184,
    "EfficientNetB2": 9_109_994, "EfficientNetB3": 12_233_232, "EfficientNetB4": 19_341_616,
    "EfficientNetB5": 30_389_784, "EfficientNetB6": 43_040_704, "EfficientNetB7": 66_347_960,
    "NASNetMobile": 5_289_978, "NASNetLarge": 88_753_150, "PdartsImageNet": 4_944_352 + 1_262_312,
}  # fmt: skip
COMPLEX_AT_FACTOR_2 = {
    "ShallowComplexNet": 255_396, "DeepComplexNet": 2_007_300, "WSComplexNetUpStride": 1_680_272,
    "DNComplexNetUpStride": 1_703_010, "IBComplexNetUpStride": 1_689_763,
}  # fmt: skip
SUPERNETS = [f"FBNet_MobileNetV2{variant}" for variant in ("Imagenet", "CIFAR", "CIFARUP")]
REAL_BASELINES = {"WSComplexNetTF": (14, 18), "DNComplexNetTF": (23, 14), "IBComplexNetTF": (18, 16)}


def number(text):
    return int(text.replace(",", "").replace("-", "0"))


def summary(gradus, name, **settings):
    return gradus("models", name, *as_arguments({f"model__{key}": v for key, v in settings.items()})).stdout


def parameters(gradus, name, num_classes=10, **settings):
    _, _, *layers, total, _ = summary(
        gradus, f"upstride/{name}", num_classes=num_classes, **settings
    ).splitlines()
    assert sum(number(layer.split()[-2]) for layer in layers) == number(total.split()[1])
    return number(total.split()[1])


def test_the_list_has_all_45_with_their_published_sizes(gradus):
    lines = [line.split() for line in gradus("models").stdout.splitlines() if line.startswith("upstride/")]
    sizes = {words[0].removeprefix("upstride/"): number(words[1]) for words in lines}
    assert len(lines) == 45 + len(SUPERNETS)
    assert sizes.keys() == {
        *SUPERNETS,
        *WITH_10_CLASSES,
        *WITH_1000_CLASSES,
        *COMPLEX_AT_FACTOR_2,
        *REAL_BASELINES,
    }
    assert {name: sizes[name] for name in WITH_1000_CLASSES} == WITH_1000_CLASSES


def test_sizes_with_10_classes(gradus):
    assert {name: parameters(gradus, name) for name in WITH_10_CLASSES} == WITH_10_CLASSES


def test_sizes_of_the_complex_networks(gradus):
    sizes = {name: parameters(gradus, name, algebra="complex", factor=2) for name in COMPLEX_AT_FACTOR_2}
    assert sizes == COMPLEX_AT_FACTOR_2
    for name, (blocks, c) in REAL_BASELINES.items():
        ends = 2 * (6 + 9) + 6 * 9 * c + 2 * c + 4 * c * 10 + 10
        counts = {c: blocks + 1, 2 * c: blocks, 4 * c: blocks - 1}
        body = sum(n * (18 * w * w + 4 * w) for w, n in counts.items()) + 5 * c * c
        assert parameters(gradus, name) == ends + body


@pytest.mark.parametrize("name", SUPERNETS[:2])
def test_sizes_of_the_supernets(gradus, name):
    least = [12] + [16] * 6 + [48] * 3 + [72] * 3 + [112] * 4
    narrowest = {"conv2d_01": 8} | {f"irb_{i:02}": width for i, width in enumerate(least, 1)}
    assert parameters(gradus, name) == 2_555_930
    assert parameters(gradus, name, architecture=narrowest) == 1_079_930


def test_sizes_under_other_settings(gradus):
    assert parameters(gradus, "MobileNetV2", factor=2) == 590_410
    assert parameters(gradus, "MobileNetV2", factor=4, algebra="quaternion") == 650_408
    assert (
        parameters(gradus, "MobileNetV2", factor=4, algebra="quaternion", to_algebra="learned")
        == 650_408 + 3 * 174
    )
    assert parameters(gradus, "PdartsCIFAR", factor=4, auxiliary_weight=0) == 3_433_798


def test_the_algebra_covers_the_part_that_is_asked_for(gradus):
    def size(**settings):
        return parameters(gradus, "ResNet20CIFAR", algebra="complex", **settings)

    real, classifier, stem, block = 292_874, 650, 448, 2 * (2304 + 32)
    assert size() == 2 * real
    assert size(algebra_span="body") == 2 * real - classifier
    assert size(algebra_span="body", from_algebra="concat") == 2 * real - 10
    assert size(algebra_span="classifier") == real + classifier
    assert size(algebra_blocks=2) == real + stem + block
    assert size(algebra_blocks=99) == size(algebra_span="body")


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2_100"])
def test_the_flops_of_the_products_are_pytorchs(gradus, name):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        timm.create_model(name).eval()(torch.zeros(1, 3, 96, 64))
    lines = summary(gradus, name, input_size="[96, 64]").splitlines()
    products = [line for line in lines if {"convolution", "depthwise", "dense"} & set(line.split())]
    assert sum(number(line.split()[-1]) for line in products) == counter.get_total_flops() + 1000  # The bias.


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("MobileNetV2", "did you mean upstride/MobileNetV2?"),
        ("--model.factor=2", "needs a model"),
        ("upstride/VGG16 --model.drop_path=0.1", "no paths to drop"),
        ("upstride/VGG16 --model.input_size=16", "cannot take images of 16 x 16"),
        ("upstride/PdartsCIFAR --model.input_size=16", "set model.auxiliary_weight to 0"),
        ("resnet20 --model.from_algebra=norm_0", "is not allowed"),
        ("resnet20 --model.algebra=complex --model.to_algebra=joint", "one quaternion"),
        ("resnet20 --model.algebra=complex --model.from_algebra=concat", "2 logits for each class"),
        ("resnet20 --model.algebra=geometric --model.algebra_init=he_ind", "is for complex numbers"),
        (
            "resnet20 --model.algebra=complex --model.algebra_span=classifier --model.algebra_blocks=1",
            "real here",
        ),
        (
            "upstride/ResNet18 --model={algebra:\tcomplex,algebra_blocks:\t4,from_algebra:\tconcat}",
            "widens a shortcut",
        ),
    ],
)
def test_what_cannot_be_built_is_refused(gradus, words, message):
    assert message in gradus.fails("models", *words.split(" "))
