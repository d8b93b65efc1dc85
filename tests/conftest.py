import pytest

pytest.register_assert_rewrite("harness")
from harness import Gradus, examples, write_idx  # noqa: E402

# What a machine may lack, or have. A test that is skipped for any other reason fails.
EXPECTED_SKIPS = (
    "is not in GRADUS_TEST_DATA",
    "the hub does not answer",
    "curl is not installed",
    "wget is not installed",
    "the system has no compiler",
    "this machine has NVIDIA's driver",
    "the real plugin would be found first",
)


def fail_unexpected_skip(report):
    if report.skipped and not any(reason in str(report.longrepr) for reason in EXPECTED_SKIPS):
        report.outcome, report.longrepr = "failed", f"This skip is not expected: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_unexpected_skip((yield))


@pytest.fixture
def gradus(tmp_path):
    return Gradus(tmp_path)


@pytest.fixture
def from_scratch(gradus):
    """Picture files get a new network, and not the default weights."""
    gradus.recipe = "scratch"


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
