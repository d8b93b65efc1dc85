"""Writes tensorflow.npz: what TensorFlow gives in the cases of test_tensorflow_transforms.py.

The peers environment cannot hold TensorFlow, so run this in one that has it.
"""

from pathlib import Path

import numpy as np

from pictures import scene

RECORDED = Path(__file__).with_name("tensorflow.npz")
SIZES = [(13, 21), (36, 50), (80, 31)]
FILTERS = ["nearest", "bilinear", "bicubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"]
COLOURS = [("brightness", -0.3), ("contrast", 1.3), ("saturation", 1.6), ("hue", -0.08)]
SCALES = [[0.8, 1], [0.05, 0.6]]
BOXES = 1500


def main():
    import tensorflow as tf

    def box(seed, scale):
        start, size, _ = tf.image.stateless_sample_distorted_bounding_box(
            [30, 40, 3], [[[0, 0, 1, 1]]], [seed, 0], 0.1, [0.75, 1.33], scale, max_attempts=15
        )
        return [*start.numpy()[:2], *size.numpy()[:2]]

    photo = scene(36, 50)
    pixels = np.float32(photo)
    results = {"version": tf.__version__, "photo": photo}
    results |= {f"{name} {size}": tf.image.resize(pixels, size, name) for name in FILTERS for size in SIZES}
    for name, amount in COLOURS:
        results[name] = getattr(tf.image, f"adjust_{name}")((pixels / 255 - 0.45) / 0.25, amount)
    for scale in SCALES:
        results[f"boxes {scale}"] = np.uint8([box(seed, scale) for seed in range(BOXES)])
    np.savez_compressed(RECORDED, **results)


if __name__ == "__main__":
    main()
