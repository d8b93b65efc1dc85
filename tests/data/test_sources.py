import gzip
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from harness import cifar_bytes, examples, identical, idx_bytes, write_idx

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
PIXELS, DIGITS = examples(32)


def test_idx_files_read_the_same_gzipped_renamed_or_in_a_subfolder(gradus, data):
    plain = gradus.train(data(), num_epochs=1)
    untidy = gradus.folder / "MNIST/raw"
    untidy.mkdir(parents=True)
    for file in data().iterdir():
        (untidy / (file.name.replace("-idx", ".idx") + ".gz")).write_bytes(gzip.compress(file.read_bytes()))
        (untidy / f"._{file.name}").write_bytes(b"from a Mac")
    run = gradus.train("MNIST", num_epochs=1)
    assert identical(run.weights, plain.weights)
    assert run.metrics == plain.metrics


def test_without_test_files_a_fraction_is_held_out(gradus, data):
    assert "90 training and 10 validation" in gradus.train(data(100, 0)).stdout
    assert "nothing is evaluated" in gradus.train(data(100, 0), data__val_fraction=0).stdout


DAMAGE = {
    "it ends after 2,047": (IMAGES, idx_bytes(PIXELS)[:-1]),
    "but it holds more": (IMAGES, idx_bytes(PIXELS) + b"\0"),
    "gzip stream is cut short": (IMAGES, gzip.compress(idx_bytes(PIXELS))[:-4]),
    "gzip stream is damaged": (IMAGES, gzip.compress(idx_bytes(PIXELS))[:-8] + bytes(8)),
    "does not start like one": (IMAGES, b"<html>Not found</html>"),
    "ends inside its header": (IMAGES, idx_bytes(PIXELS)[:9]),
    "more than the limit": (IMAGES, struct.pack(">4I", 0x803, *[2**32 - 1] * 3)),
    "but it ends after 0": (IMAGES, struct.pack(">4I", 0x803, 2**23, 32, 32)),
    "IDX type 0x0d": (IMAGES, struct.pack(">4I", 0xD03, 1, 1, 1) + bytes(4)),
    "images are [count, height, width]": (IMAGES, idx_bytes(DIGITS)),
    "holds 32 images": (LABELS, idx_bytes(DIGITS[:31])),
    "the training images are [8, 8, 1]": ("t10k-images-idx3-ubyte", idx_bytes(examples(10, (9, 8))[0])),
    "example 32 has the label 200": (LABELS, idx_bytes(DIGITS)[:-1] + bytes([200])),
    "example 10 has the label 10": ("t10k-labels-idx1-ubyte", idx_bytes(DIGITS[:10])[:-1] + bytes([10])),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_idx_file_is_refused_by_name(gradus, data, cause):
    folder, (name, content) = data(), DAMAGE[cause]
    (folder / name).write_bytes(content)
    message = gradus.refuses(folder)
    assert message.startswith(f"error: {folder / name}: ")
    assert cause in message


def test_a_stray_label_is_no_class_but_an_eleventh_class_is(gradus, data):
    assert "11 classes" in gradus.train(data(44, classes=11), num_epochs=1).stdout
    (data(100) / LABELS).write_bytes(idx_bytes(examples(100)[1])[:-1] + bytes([10]))
    assert "example 100 has the label 10" in gradus.refuses("data")


def test_missing_data_is_refused(gradus, data):
    assert "neither a folder nor the name" in gradus.refuses("mnsit")
    assert "not a folder of data" in gradus.refuses(".")
    assert "has the label 3, but the 3 classes" in gradus.refuses(data(), model__num_classes=3)
    (data() / LABELS).unlink()
    assert "but not its labels" in gradus.refuses("data")


def test_cifar_records_hold_the_same_pictures_as_idx_arrays(gradus):
    train, test = examples(20, (32, 32, 3)), examples(10, (32, 32, 3), seed=1)
    folder = gradus.folder / "cifar/cifar-10-batches-bin"
    folder.mkdir(parents=True)
    for number, part in enumerate((slice(0, 12), slice(12, 20)), 1):
        (folder / f"data_batch_{number}.bin").write_bytes(cifar_bytes(train[0][part], train[1][part]))
    (folder / "test_batch.bin").write_bytes(cifar_bytes(*test))
    (folder / "batches.meta.txt").write_bytes("\r\n".join("abcdefghij\n").encode("utf-8-sig"))
    run = gradus.train("cifar", num_epochs=1, data__train_transforms="[]", optimizer__name="sgd")
    assert run.config["data"]["classes"] == list("abcdefghij")
    assert "only 2 of CIFAR-10's 5 training files" in run.stdout
    assert run.metrics == gradus.train(write_idx(gradus.folder / "idx", train, test), num_epochs=1).metrics

    usual = gradus.train("cifar", num_epochs=1).config
    assert usual["model"]["name"] == "resnet20"
    assert [next(iter(step)) for step in usual["data"]["train_transforms"]] == [
        "pad",
        "random_crop",
        "flip",
        "normalize",
    ]
    assert usual["data"]["val_transforms"][-1] == usual["data"]["train_transforms"][-1]

    (folder / "test_batch.bin").write_bytes(cifar_bytes(test[0], test[1] + 1))
    assert "test_batch.bin: example 10 has the label 10" in gradus.refuses("cifar")
    (folder / "data_batch_2.bin").write_bytes(bytes(3074))
    assert "no whole number of 3073-byte records" in gradus.refuses("cifar")
    (folder / "data_batch_1.bin").unlink()
    assert "data_batch_1.bin: cannot be read" in gradus.refuses("cifar")


def test_cifar100_uses_its_fine_labels(gradus):
    images, fine = examples(100, (32, 32, 3), classes=100)
    (gradus.folder / "c").mkdir()
    (gradus.folder / "c/train.bin").write_bytes(cifar_bytes(images, np.full(100, 255, np.uint8), fine))
    assert gradus.train("c", num_train_steps=1).weights["fc.weight"].shape == (100, 64)


@pytest.fixture
def mirror(gradus):
    """A server on loopback that has the wrong bytes for everything. Gives the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html>Please log in</html>")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        gradus.env["GRADUS_DATA_MIRROR"] = f"http://me:secret@127.0.0.1:{server.server_port}/"
        yield asked
        server.shutdown()


@pytest.mark.parametrize(
    "path",
    [
        "/mnist/train-images-idx3-ubyte.gz",
        "/fashion_mnist/train-images-idx3-ubyte.gz",
        "/cifar10/cifar-10-binary.tar.gz",
        "/cifar100/cifar-100-binary.tar.gz",
    ],
)
def test_a_failed_download_is_refused_and_shows_no_password(gradus, mirror, path):
    name = path.split("/")[1]
    assert f"{path}: the download failed: it has 26 bytes" in gradus.refuses(name)
    assert mirror == [path]
    assert "secret" not in gradus("train", name, status=2).stderr


def test_a_data_set_that_is_there_is_not_downloaded_and_a_path_wins_over_a_name(gradus, data, mirror):
    data(name="cache/gradus/fashion_mnist", shape=(28, 28))
    assert gradus.train("fashion_mnist").config["data"]["classes"][0] == "T-shirt/top"
    data(41, name="mnist")
    assert "41 training" in gradus.train("mnist").stdout
    data(42, name="torchvision/MNIST/raw", shape=(28, 28))
    (gradus.folder / "mnist").rename(gradus.folder / "moved")
    assert "42 training" in gradus.train("mnist", dataset_dir="torchvision").stdout
    assert mirror == []


def test_another_data_set_never_passes_for_the_named_one(gradus, data, mirror):
    assert "download failed" in gradus.refuses("cifar10", dataset_dir=data(shape=(28, 28)))
    data(name="torchvision/MNIST/raw", shape=(28, 28))
    assert "download failed" in gradus.refuses("fashion_mnist", dataset_dir="torchvision")
    data(name="cache/gradus/mnist")
    assert "holds something other than mnist" in gradus.refuses("mnist")
