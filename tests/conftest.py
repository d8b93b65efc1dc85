import pytest

pytest.register_assert_rewrite("harness")
from harness import Gradus, examples, write_idx  # noqa: E402


@pytest.fixture
def gradus(tmp_path):
    return Gradus(tmp_path)


@pytest.fixture
def data(tmp_path):
    """Makes a folder of IDX files with so many training and test images."""

    def make(train=32, test=10, name="data", **kind):
        return write_idx(
            tmp_path / name, examples(train, **kind), examples(test, seed=1, **kind) if test else None
        )

    return make


@pytest.fixture
def misleading_data(tmp_path):
    """32 training images, and the same with other labels to validate on: learning raises that loss."""
    images, labels = examples(32, classes=2)
    return write_idx(tmp_path / "misleading", (images, labels), (images, 1 - labels))
