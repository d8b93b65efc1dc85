"""Config files and command lines in the dialect of UpStride's classification-api."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import yaml
from PIL import Image
from safetensors.numpy import load_file

from harness import assert_close, checkpoints, examples, identical
from pictures import distance, load, scene
from searches import scalars
from sources import VALIDATION, write_tfds, write_upstride

NESTED = """
num_epochs: 1
checkpoint_dir: saved
log_dir: logs
model: {name: ResNet20CIFAR, num_classes: 3, input_size: [8, 8, 3], factor: 4}
dataloader: {name: records, batch_size: 6, train_list: [Normalize], val_list: [Normalize]}
"""
FLAT = NESTED.replace(
    NESTED.splitlines()[4], "model_name: ResNet20CIFAR\nnum_classes: 3\ninput_size: [8, 8, 3]\nfactor: 4"
)
NAME = "ResNet20CIFAR_tensorflow_factor4_NHWC"
PARAMETERS = "--optimizer.lr_decay_strategy.lr_params."


class Dialect:
    def __init__(self, gradus):
        self.gradus, self.folder = gradus, gradus.folder
        write_upstride(self.folder / "records")

    def arguments(self, words, files):
        for number, text in enumerate(files):
            path = self.folder / f"{number}.yml"
            if not path.exists() or path.read_text() != text:
                path.write_text(text)
        names = [f"{number}.yml" for number in range(len(files))]
        return [
            "--yaml_config",
            *names,
            *(words.split() if isinstance(words, str) else words),
            "--threads",
            "1",
        ]

    def train(self, words="", files=(NESTED,)):
        """Gives the run's settings."""
        self.process = self.gradus("train", *self.arguments(words, files))
        self.run = max(
            self.folder.glob("saved/*/config.yaml"), key=lambda path: path.stat().st_mtime_ns
        ).parent
        self.metrics = [json.loads(line) for line in (self.run / "metrics.jsonl").read_text().splitlines()]
        return yaml.safe_load((self.run / "config.yaml").read_text())

    def refuses(self, words="", files=(NESTED,)):
        return self.gradus.refuses(*self.arguments(words, files))


@pytest.fixture
def dialect(gradus):
    return Dialect(gradus)


def test_the_command_line_wins_over_later_files_and_they_over_earlier_ones(dialect):
    first = NESTED + "optimizer: {lr: -1, momentum: 0.5, name: SGD_momentum}\nmax_checkpoints: 2\nseed: 3\n"
    second = "optimizer: {lr: 1e-3, momentum: null}\nmax_checkpoints: 3\nyaml_config: [absent.yml]\n"
    words = (
        "--max_checkpoints 9 --max_checkpoints 4 --config.mixed_precision --optimizer.lookahead Y --seed 7"
    )
    words += " --dataloader.train_list RandomHorizontalFlip Normalize --model.upstride_type -1"
    config = dialect.train(words, [first, second])
    assert dialect.run.name == NAME + "_mp"
    assert (config["optimizer"]["learning_rate"], config["optimizer"]["momentum"]) == (0.001, 0.5)
    assert (config["checkpoint"]["keep"], config["seed"], config["optimizer"]["lookahead_period"]) == (
        4,
        7,
        6,
    )
    assert config["data"]["train_transforms"] == ["flip"]
    assert "1.yml, line 3: yaml_config has no effect" in dialect.process.stderr


def test_ranks_make_the_run_of_one_process(dialect, gradus):
    words = "--optimizer.name sgd --optimizer.lr 0.001 --experiment_name "
    dialect.train(words + "alone")
    alone = dialect.run
    dialect.gradus = gradus.on(2)
    dialect.train(words + "together")
    assert dialect.run != alone
    assert_close(*(load_file(run / "export/model.safetensors") for run in (dialect.run, alone)))
    assert len(list(dialect.folder.glob("logs/*/conf.yml"))) == 2


def test_both_layouts_the_saved_config_and_the_translation_give_one_run(dialect, gradus):
    config = dialect.train()
    assert (config["early_stopping"]["patience"], config["schedule"]["name"]) == (None, "plateau")
    weights = load_file(dialect.run / "export/model.safetensors")
    native = gradus.train(f"--config={dialect.run / 'config.yaml'}", tensorboard__dir="null")
    assert identical(native.weights, weights)
    conf = (dialect.folder / "logs" / NAME / "conf.yml").read_text()
    for words, text in [("--experiment_name again", conf), ("", FLAT)]:
        config = dialect.train(words, [text])
        assert identical(load_file(dialect.run / "export/model.safetensors"), weights)
    assert (dialect.run.name, config["early_stopping"]["patience"]) == (
        "ResNet20CIFAR_tensorflow_factor4",
        20,
    )


@pytest.mark.parametrize(
    ("text", "words", "name", "model"),
    [
        (
            NESTED,
            "--model.upstride_type 2 --model.channels_first --conversion_params.up2tf_strategy max_pool",
            "ResNet20CIFAR_upstride_2_factor4_NCHW",
            {"algebra": "quaternion", "algebra_span": "all", "from_algebra": "max_pool"},
        ),
        (
            NESTED,
            "--model.upstride_type 3 --model.changing_ids end_before_dense end_after_dense",
            "ResNet20CIFAR_upstride_3_factor4_NHWC",
            {"algebra": "geometric", "algebra_span": "classifier"},
        ),
        (
            FLAT,
            "--framework upstride_type1",
            "ResNet20CIFAR_upstride_type1_factor4",
            {"algebra": "complex", "algebra_span": "body"},
        ),
        (
            FLAT,
            "--framework mix_type1 --n_layers_before_tf 2",
            "ResNet20CIFAR_mix_type1_factor4_mix_2",
            {"algebra_blocks": 2},
        ),
        (FLAT, "--framework mix_type2", "ResNet20CIFAR_mix_type2_factor4_mix_0", {"algebra": "real"}),
        (
            FLAT,
            "--model_name ResNet18NCHW --factor 16",
            "ResNet18NCHW_tensorflow_factor16",
            {"name": "upstride/ResNet18"},
        ),
    ],
)
def test_the_model_and_the_experiments_name(dialect, text, words, name, model):
    assert dialect.train(words, [text])["model"].items() >= model.items()
    assert dialect.run.name == name


@pytest.mark.parametrize(
    ("words", "rates"),
    [
        ("strategy exponential_decay", [0.1, 0.09, 0.081, 0.0729]),
        ("strategy step_decay,drop_after_num_epoch 2", [0.1, 0.1, 0.05, 0.05]),
        ("strategy step_decay,drop_after_num_epoch 1,decay_rate 1e-3", [0.1, 1e-4, 1e-7, 1e-7]),
        ("strategy Step_Decay_Schedule,drop_schedule 2 0 2 50", [0.1, 0.05, 0.05, 0.025]),
        ("strategy explicit_schedule,drop_schedule 1 3,list_lr 0.02 0.003", [0.1, 0.02, 0.02, 0.003]),
        ("strategy polynomial_decay", [(0.1 - 1e-7) * (1 - e / 4) ** 5 + 1e-7 for e in range(4)]),
        ("strategy inverse_time_decay", [0.1, 0.1 / 1.5, 0.05, 0.04]),
        ("strategy inverse_time_decay,staircase", [0.1, 0.1, 0.05, 0.05]),
        ("strategy cosine_decay", [0.1 * (0.01 + 0.99 * (1 + np.cos(np.pi * e / 4)) / 2) for e in range(4)]),
        ("strategy=", [0.1] * 4),
    ],
)
def test_the_rate_of_each_epoch(dialect, words, rates):
    dialect.train(
        "--num_epochs 4 --optimizer.lr 0.1 " + " ".join(PARAMETERS + part for part in words.split(","))
    )
    assert [line["learning_rate"] for line in dialect.metrics if line["kind"] == "train"] == pytest.approx(
        rates
    )


def test_a_schedule_by_steps_ends_the_run_and_has_its_own_tags(dialect):
    dialect.train(f"{PARAMETERS}strategy one_cycle {PARAMETERS}max_steps 10")
    tags = scalars(dialect.folder / "logs" / NAME / "metrics")
    assert [step for step, _ in tags["loss by steps"]] == list(range(10))
    assert [step for step, _ in tags["momentum by epochs"]] == list(range(5))
    assert (tags["learning rate by steps"][0][1], tags["momentum by steps"][0][1]) == pytest.approx(
        (0.004, 0.95)
    )
    (_, first), (_, second) = tags["loss by steps"][:2]
    assert tags["smooth loss by steps"][1][1] == pytest.approx(
        (0.7 * 0.3 * first + 0.3 * second) / (1 - 0.7**2)
    )
    dialect.train(f"{PARAMETERS}strategy lr_finder {PARAMETERS}max_steps 6 --experiment_name finder")
    assert (dialect.folder / "logs/finder/lr_finder.svg").read_text().startswith("<svg")


@pytest.mark.parametrize(
    "name", ["sgd", "adagrad", "adadelta", "rmsprop", "adam", "adam_amsgrad", "nadam", "radam"]
)
def test_each_optimizer_has_kerass_constants(dialect, name):
    optimizer = dialect.train(f"--optimizer.name {name} --optimizer.clipnorm 2 --optimizer.clipvalue 0")[
        "optimizer"
    ]
    assert (optimizer["name"], optimizer["amsgrad"]) == (name.split("_")[0], name == "adam_amsgrad")
    assert optimizer["momentum"] == 0 if name == "sgd" else optimizer["epsilon"] == 1e-7
    assert (optimizer["clip_tensor_norm"], optimizer["clip_value"], optimizer["clip_norm"]) == (2, None, None)
    assert "no effect" not in dialect.process.stdout + dialect.process.stderr


def test_resizing_the_penalty_and_drop_path_reach_their_settings(dialect):
    config = dialect.train(
        "--num_epochs 2 --progressive_resizing --resizing_sizes 0.75 1 --reset_after_resize"
    )
    assert config["resizing"] == {"scales": [0.75, 1], "portions": [0.5, 0.5], "reset_optimizer": True}
    assert (config["loss"]["l2_penalty"], config["loss"]["l2_kernels"]) == (1e-4, "model")
    config = dialect.train("--model.name PdartsCIFAR --model.auxiliary_weight 0 --optimizer.weight_decay 0")
    assert (config["loss"]["l2_penalty"], config["loss"]["l2_kernels"]) == (0, "all")
    assert (config["model"]["drop_path"], config["model"]["auxiliary_weight"]) == (0.3, 0)


def test_int8_for_tensorrt_is_signed_and_symmetric(dialect):
    dialect.train("--export_dir out --export.tensorrt.export --export.tensorrt.precision INT8")
    folder = dialect.folder / "out" / NAME
    graph = onnx.load(folder / "TensorRT_INT8/model.onnx").graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zeros = [constants[node.input[2]] for node in graph.node if node.op_type.endswith("uantizeLinear")]
    assert len(zeros) > 40
    assert all(zero.dtype == np.int8 and not zero.any() for zero in zeros)

    options = onnxruntime.SessionOptions()  # Its fused kernels saturate on signed weights.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    images = np.float32(examples(12, (8, 8, 3), 3)[0]).transpose(0, 3, 1, 2) / 255
    exact, rounded = (
        onnxruntime.InferenceSession(folder / name, options).run(None, {"image": images})[0]
        for name in ("model.onnx", "TensorRT_INT8/model.onnx")
    )
    assert np.abs(rounded - exact).max() < 0.1 * np.abs(exact).max()


def test_one_channel_reads_the_prepared_mnist_of_the_home_folder_in_grey(dialect, gradus):
    write_tfds(gradus.folder / "tensorflow_datasets/mnist/3.0.1")
    gradus.env = {name: value for name, value in gradus.env.items() if name != "TFDS_DATA_DIR"}
    gradus.env["HOME"] = str(gradus.folder)
    dialect.train("--dataloader.name mnist --dataloader.val_split_id test --model.input_size 8 8 1")
    assert "8 x 8 x 1, 3 classes" in dialect.process.stdout
    losses = []
    for content, label in VALIDATION:
        (gradus.folder / "one.png").write_bytes(content)
        grey = np.float32(Image.open(gradus.folder / "one.png")) @ np.float32([0.299, 0.587, 0.114]) / 255
        (logits,) = onnxruntime.InferenceSession(dialect.run / "export/model.onnx").run(
            None, {"image": grey[None, None]}
        )[0]
        losses.append(np.log(np.exp(logits).sum()) - logits[label])
    assert_close(gradus.evaluate(dialect.run, "--loss.l2_penalty=0")["loss"], np.mean(losses))
    tuned = gradus.train("records", model__weights=dialect.run / "export/model.safetensors", num_epochs=1)
    assert "8 x 8 x 1" in tuned.stdout


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("--model.input_size 8 8 4", "is 4, but the model gets the 3 of the data"),
        ("--model.name FBNet_MobileNetV2CIFARUP", "model.factor has no effect"),
        (
            f"{PARAMETERS}strategy one_cycle {PARAMETERS}max_steps 2 --optimizer.momentum 0.5",
            "momentum has no effect",
        ),
    ],
)
def test_a_key_that_another_overrules_is_warned_of(dialect, words, warning):
    dialect.train(words)
    assert warning in dialect.process.stderr


def test_a_list_of_anchors_merges_and_no_drops_keep_the_rate(dialect):
    more = "optimizer:\n  <<: [{lr: 0.5}, {lr: 0.25, momentum: 0.5}]\n"
    more += "  lr_decay_strategy: {lr_params: {strategy: step_decay_schedule, drop_schedule: []}}\n"
    config = dialect.train("", [NESTED, more])
    assert (config["optimizer"]["learning_rate"], config["optimizer"]["momentum"]) == (0.5, 0.5)
    assert config["schedule"]["name"] == "constant"


def test_the_folders_hold_what_upstrides_do_and_no_secret(dialect):
    words = (
        "--num_epochs 3 --max_checkpoints 2 --export_dir out --export.tensorrt.export --debug.log_gradients"
    )
    words += " --server.user someone --server.password hunter2 --server.jwt t0ken --title Hello"
    assert dialect.train(words)["title"] == "Hello"
    links = {path.name: path.resolve() for path in dialect.run.glob("ckpt-*")}
    assert links == {
        f"ckpt-{step // 2 - 1}.safetensors": path for step, path in checkpoints(dialect.run).items()
    }
    assert (dialect.run / "checkpoint").read_text().startswith('model_checkpoint_path: "ckpt-2"')
    logs = dialect.folder / "logs" / NAME
    for split, kind in [("train", "train"), ("validation", "eval")]:
        tags, losses = (
            scalars(logs / split),
            [line["loss"] for line in dialect.metrics if line["kind"] == kind],
        )
        assert dict(tags["epoch_loss"]) == pytest.approx(dict(enumerate(losses)))
        assert tags["epoch_top_k_categorical_accuracy"] == [(0, 1), (1, 1), (2, 1)]
    assert {tag.split("/")[0] for tag in scalars(logs / "grads")} == {"kernel_grad", "bias_grad"}
    halved = onnx.load(dialect.folder / "out" / NAME / "TensorRT_FP16/model.onnx")
    assert onnx.TensorProto.FLOAT16 in {tensor.data_type for tensor in halved.graph.initializer}
    written = b"".join(path.read_bytes() for path in dialect.folder.rglob("*") if path.is_file())
    for secret in ("hunter2", "t0ken"):
        assert secret.encode() not in written + (dialect.process.stdout + dialect.process.stderr).encode()


@pytest.mark.parametrize(
    "file",
    [
        "logs/{}/train/events.out.tfevents.1.host",
        "logs/{}/conf.yml",
        "saved/{}/checkpoint",
        "out/{}/model.onnx",
    ],
)
def test_the_files_of_an_earlier_run_of_upstrides_are_kept(dialect, file):
    path = dialect.folder / file.format(NAME)
    path.parent.mkdir(parents=True)
    path.write_text("theirs")
    assert "experiment_name" in dialect.refuses("--export.dir out")


def test_each_key_without_an_effect_is_named_once(dialect):
    keys = ["config.xla", "debug.profiler", "reset_after_resize"]
    more = {"dataloader.Cutout.length": 3, "model.drop_path_prob": 0.1, "optimizer.sync_period": 2}
    words = [f"--{key}" for key in keys] + [f"--{key}={value}" for key, value in more.items()]
    dialect.train([*words, "--batch_size", "4", "--data.source", "records"])
    for key in [*keys, *more, "dataloader.name", "dataloader.batch_size"]:
        assert dialect.process.stderr.count(key) == 1, key


def test_transforms_see_pixels_up_to_255_until_they_are_normalized(dialect, tmp_path):
    def through(words, pixels):
        Image.fromarray(np.uint8(pixels)).save(tmp_path / "pixels.png")
        name = f"--experiment_name {len(list(dialect.folder.glob('saved/*')))} "
        return load(dialect.train(name + words)["data"]["val_transforms"], tmp_path / "pixels.png")[0] / 255

    pixel, standard = [[[255, 0, 128]]], "--dataloader.Normalize.scale_in_zero_to_one false"
    assert through("", pixel).ravel() == pytest.approx([1, 0, 0.501961], abs=1e-6)
    assert through(standard, pixel).ravel() == pytest.approx([2.248908, -2.035714, 0.426492], abs=1e-5)
    centred = through(standard + " --dataloader.Normalize.only_subtract_mean", pixel)
    assert centred.ravel() == pytest.approx([0.515, -0.456, 0.095961], abs=1e-6)
    pixels = scene(8, 8)
    assert distance(through("--dataloader.val_list", pixels), pixels) < 1e-3
    pad = " --dataloader.Pad.padding_strategy constant --dataloader.Pad.pad_constant_value 51"
    pad += (
        " --input_size 10 10 3 --model.input_size 10 10 3 --dataloader.train_list Pad --dataloader.val_list "
    )
    assert through(pad + "Pad Normalize", pixels)[0, 0, 0] == pytest.approx(0.2)
    assert through(pad + "Normalize Pad", pixels)[0, 0, 0] == pytest.approx(51)


def test_every_transform_has_a_translation(dialect):
    names = "RandomVerticalFlip RandomRotate90 RandomRotate Resize Pad RandomCrop ResizeThenRandomCrop"
    names += " CentralCrop Translate ColorJitter Cutout RandomCropThenResize Normalize"
    parameters = """dataloader:
      Resize: {size: [9, 10], interpolation: mitchellcubic}
      RandomCrop: {size: [7, 8, 3]}
      CentralCrop: &shared {size: [6, 7], interpolation: bicubic}
      ResizeThenRandomCrop: {size: [12, 13], <<: *shared, crop_size: [9, 9, 3]}
      RandomCropThenResize: {size: [8, 8]}
      Translate: {width_shift_range: 0.3}
      ColorJitter: {clip: [0, 255], contrast: [0, 0], brightness: 51}"""
    config = dialect.train(f"--dataloader.train_list {names}", [NESTED, parameters])
    cubic = {"filter": "bicubic", "antialias": False}
    assert config["data"]["train_transforms"] == [
        "vertical_flip",
        "quarter_turns",
        {"rotate": {"degrees": 10, "filter": "nearest", "probability": 0.5}},
        {"resize": {"size": [9, 10], "filter": "mitchell", "antialias": False}},
        {"pad": {"size": 1, "padding": "reflect"}},
        {"random_crop": [7, 8]},
        {"resize": {"size": [12, 13], **cubic}},
        {"random_crop": [9, 9]},
        {"center_resized_crop": {"size": [6, 7], "fraction": 0.875, **cubic}},
        {"translate": {"fraction": [0.1, 0.3], "padding": "reflect"}},
        {
            "color_jitter": {
                "like": "tensorflow",
                "probability": 0.8,
                "brightness": 0.2,
                "hue": 0.08,
                "saturation": [0.6, 1.6],
                "clip": [0, 1],
            }
        },
        {"grayscale": 0.2},
        {"cutout": 16},
        {
            "random_resized_crop": {
                "size": [8, 8],
                "scale": [0.8, 1],
                "ratio": [0.75, 1.33],
                "like": "tensorflow",
                **cubic,
            }
        },
    ]


@pytest.mark.parametrize(
    ("words", "more", "message"),
    [
        ("", "optimizer:\n  lr: fast", '1.yml, line 2: optimizer.lr: "fast" is not allowed'),
        ("", "dataloader: {Cutout: {length: wide}}", "dataloader.Cutout.length"),
        ("", "dataloder: {batch_size: 3}", "did you mean dataloader.batch_size?"),
        ("", "server: {password: [hunter2]}", "its value is not allowed"),
        ("", "log_dir: ''", "an empty value is not allowed"),
        ("", "num_classes: 4", "differs from num_classes"),
        ("", "arch_search: {num_warmup: 3}", "has no widths to search"),
        ("--framework mix_type1 --model.upstride_type 2", "", "contradicts framework"),
        ("--model.name ResNet20Cifar", "", "did you mean ResNet20CIFAR?"),
        ("--model.name ResNetHyper", "", "tuner"),
        ("--model.upstride_type 1 --model.changing_ids beginning", "", "a list of 0 or 2"),
        ("--dataloader.val_list normalize", "", "did you mean Normalize?"),
        ("--dataloader.val_split_id dev", "", "it has test, train, validation"),
        ("--dataloader.name food101 --dataloader.data_dir here", "", "tfds build food101"),
        ("--num_epochs 1 2", "", "takes one value"),
        ("--num_epochs", "", "has no value"),
        ("--config.batch_size 4", "", "is a key of neither"),
    ],
)
def test_a_mistake_is_refused(dialect, words, more, message):
    assert message in dialect.refuses(words, [NESTED, more] if more else [NESTED])


def test_required_keys_are_asked_for_and_config_gives_a_hint(dialect, gradus):
    assert "log_dir is not set" in dialect.refuses("", [NESTED.replace("log_dir: logs", "")])
    for text in (NESTED, FLAT):
        Path(gradus.folder, "theirs.yml").write_text(text)
        assert "give it with --yaml_config" in gradus.refuses("--config=theirs.yml")
