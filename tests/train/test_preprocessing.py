import json

import onnx
import pytest


def test_the_exported_model_describes_each_validation_transform(gradus, data):
    steps = [
        {"normalize": {"mean": 0.5, "std": 0.25}},
        {"pad": {"size": [1, 2, 3, 4], "fill": 1}},
        {"pad": {"size": 2, "padding": "Reflect"}},
        {"center_resized_crop": {"size": 8, "filter": "bicubic", "antialias": False}},
    ]
    run = gradus.train(data(), data__train_transforms=json.dumps(steps), num_epochs=1)
    properties = {
        entry.key: entry.value for entry in onnx.load(run.folder / "export/model.onnx").metadata_props
    }
    assert json.loads(properties["preprocessing"]) == [
        {"op": "pad", "by": [1, 2, 3, 4], "fill": [pytest.approx(0.75)]},
        {"op": "pad", "by": [2, 2], "padding": "reflect"},
        {"op": "center_fraction", "fraction": 0.875, "shape": [8, 8]},
        {"op": "resize", "size": [8, 8], "filter": "bicubic", "antialias": False},
    ]
