import json

import jsonschema
import pytest
import yaml

from harness import CONFIGS, identical


@pytest.fixture
def config(tmp_path):
    def write(content, name="c.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return f"--config={name}"

    return write


@pytest.mark.parametrize("rate", ["1e-3", "1E-3", "1.0e-3", "0.001", "+.001"])
def test_every_spelling_of_a_rate_is_the_same_number(gradus, data, config, rate):
    gradus.env |= {"LC_ALL": "de_DE.UTF-8", "LANG": "de_DE.UTF-8"}
    for given in (config(f"optimizer:\n  learning_rate: {rate}\n"), f"--optimizer.learning_rate={rate}"):
        assert gradus.train(data(), given, num_epochs=1).config["optimizer"]["learning_rate"] == 0.001


def test_class_names_stay_as_written(gradus, data, config):
    names = ["no", "yes", "on", "off", "NO", "007", "1.10", "null", "~", "None"]
    listed = f"[{', '.join(names)}]"
    for given in (config(f"data:\n  classes: {listed}\n"), f"--data.classes={listed}"):
        run = gradus.train(data(), given, num_epochs=1)
        assert (run.folder / "classes.txt").read_text().splitlines() == names
        assert run.config["data"]["classes"] == names


@pytest.mark.parametrize(
    ("text", "key", "line", "nearest"),
    [
        ("seed: 1\nbach_size: 8\n", "bach_size", 2, "batch_size"),
        (
            "optimizer:\n  name: sgd\n  learning_rat: 1\n",
            "optimizer.learning_rat",
            3,
            "optimizer.learning_rate",
        ),
        ("model:\n  batch_size: 8\n", "model.batch_size", 2, "batch_size"),
        ("weight_decay: 0.1\n", "weight_decay", 1, "optimizer.weight_decay"),
        ("optimiser:\n  momentum: 0.5\n", "optimiser", 1, "optimizer.momentum"),
        ("model: resnet20\n", "model", 1, "model.name"),
        ("lr: 0.1\n", "lr", 1, "optimizer.learning_rate"),
    ],
)
def test_an_unknown_key_is_refused_before_data_is_read(gradus, config, text, key, line, nearest):
    message = gradus.refuses("no-such-data", config(text))
    assert f'c.yaml, line {line}: "{key}" is not a setting' in message
    assert f"did you mean {nearest}?" in message
    if key not in ("optimiser", "model", "lr"):  # The last two are options.
        assert f"did you mean {nearest}?" in gradus.refuses("no-such-data", f"--{key}=1")


@pytest.mark.parametrize(
    "text",
    [
        "seed: 1\nbatch_size: 8\nseed: 2\n",
        "model: {name: resnet20}\n\nmodel: {dropout: 0.1}\n",
        "momentum: 0.5\noptimizer:\n  momentum: 0.6\n",
        '{"seed": 1,\n\n"seed": 2}',
    ],
)
def test_a_key_set_twice_is_refused_with_both_lines(gradus, config, text):
    message = gradus.refuses(config(text))
    assert "line 3" in message
    assert "already set on line 1" in message


def test_an_override_wins_and_the_saved_config_repeats_the_run(gradus, data, config):
    file = config(
        "num_epochs: 50\noptimizer: {name: adam, learning_rate: 1e-5}\ndata: {train_transforms: [flip]}\n"
    )
    assert len(gradus.train(data(), file).logged("train", "epoch")) == 50
    run = gradus.train(data(), "--num_epochs=7", file)
    assert len(run.logged("train", "epoch")) == 7
    assert (
        run.config["model"] | {"name": "mnist_cnn", "num_classes": 10, "input_size": [8, 8]}
        == run.config["model"]
    )
    assert identical(gradus.train("--config", run.folder / "config.yaml").weights, run.weights)


@pytest.mark.parametrize(
    ("text", "where", "allowed"),
    [
        ("batch_size: 0", "line 1: batch_size", "a whole number from 1"),
        ("batch_size: 2.5", "line 1: batch_size", "a whole number from 1"),
        ("batch_size:", "line 1: batch_size", "a whole number from 1"),
        ("num_epochs: 1e30", "num_epochs", "at most 2,147,483,647"),
        ("learning_rate: -0.1", "optimizer.learning_rate", "a number from 0"),
        ("learning_rate: .nan", "optimizer.learning_rate", "a number from 0"),
        ("learning_rate: nan", "optimizer.learning_rate", "a number from 0"),
        ("learning_rate: 0,1", "optimizer.learning_rate", "a number from 0"),
        ("momentum: 1", "optimizer.momentum", "from 0 to below 1"),
        ("nesterov: maybe", "optimizer.nesterov", "true or false"),
        ("model: {name: resnet21}", "model.name", "`gradus models` lists them"),
        ("model: {norm_group: 7}", "model.norm_group", "a divisor of batch_size"),
        ("model: {norm_group: 128}", "model.norm_group", "a multiple of it that divides the update"),
        ("memory_limit: 512", "memory_limit", "a size with a unit"),
        ("memory_limit: -1GiB", "memory_limit", "a size with a unit"),
        ("data: {classes: [a, a]}", "data.classes", "its own name"),
        ("data: {train_transforms: [flop]}", "data.train_transforms", "did you mean flip?"),
        ("data: {train_transforms: [{pad: -1}]}", "data.train_transforms", "a whole number from 0"),
        ("data: {val_transforms: [{normalize: {mean: 0, std: 0}}]}", "data.val_transforms", "std above 0"),
        ("data: {train_transforms: [{random_crop: 99}]}", "data.train_transforms", "crop less"),
        ("data: {val_transforms: [{center_crop: 9}]}", "data.val_transforms", "model.input_size"),
        ("data: {train_transforms: [{normalize: {mean: [0, 0, 0], std: 1}}]}", "normalize", "images have 1"),
        ("batch_size: 20000\ndata: {drop_last: true}", "data.drop_last", "lower batch_size"),
        ("", "c.yaml: holds no settings", "batch_size: 64"),
        ("# nothing\n", "c.yaml: holds no settings", "batch_size: 64"),
        ("model:\n\tname: resnet20", "line 2: is indented with a tab", "spaces"),
        ("seed: [1", "is not valid YAML", "brackets"),
        ('run_dir: "open\nseed: 3\n\n', "is not valid YAML", "quotes"),
        ('{"seed": 1},', "is not valid YAML", "brackets"),
        ("data: mnist", '"data" is not a setting', "data.source"),
        ("learning_rate: 1e39", "too large", "32-bit float"),
        ("model: {input_size: 3}", "cannot take images of 3 x 3", "model.input_size"),
        ("seed: 1\n---\nseed: 2", "line 3: a second document", "a file of its own"),
    ],
)
def test_a_wrong_value_is_refused_with_what_is_allowed(gradus, config, text, where, allowed):
    cause, fix = gradus.refuses(config(text)).splitlines()
    assert where in cause
    assert allowed in fix


def test_input_past_the_limits_is_refused(gradus, config):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(12))
    assert "100,000 values" in gradus.refuses(config(bomb))
    assert "16 levels" in gradus.refuses(config("a: " + "[" * 100_000))
    assert "refers to itself" in gradus.refuses(config("a: &a [*a]"))
    assert "limit of 1 MiB" in gradus.refuses("--config=/dev/zero")


CLEAN = "batch_size: 8\ndata:\n  classes: [café, thé]\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n" + CLEAN.replace("\n", " \t\n\t\n") + "optimizer:\n---\n",
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
    ],
    ids=["crlf", "cr", "bom", "utf16", "untidy", "json"],
)
def test_a_config_as_people_save_it_reads_like_a_clean_one(gradus, data, config, content):
    saved = gradus.train(data(classes=2), config(content), num_epochs=1).config
    assert (saved["batch_size"], saved["data"]["classes"]) == (8, ["café", "thé"])


def test_a_config_in_another_encoding_is_refused_with_its_line(gradus, data, config):
    assert "line 3 is not text in UTF-8" in gradus.refuses(data(classes=2), config(CLEAN.encode("cp1252")))


def test_the_forms_of_an_override_and_the_order_of_files(gradus, data, config):
    files = [config("seed: 1\nbatch_size: 4\n", "a.yaml"), config('{"seed": 2}', "b.json")]
    overrides = [
        "--config.optimizer.momentum=0.5",
        "--num_train_steps",
        "-1",
        "--optimizer.weight_decay",
        "0.25",
    ]
    saved = gradus.train(
        *files, *overrides, "--nesterov", data(name="a: #[b"), "--data.shuffle", "False"
    ).config
    assert (saved["seed"], saved["batch_size"], saved["data"]["shuffle"]) == (2, 4, False)
    assert (
        saved["optimizer"] | {"momentum": 0.5, "weight_decay": 0.25, "nesterov": True} == saved["optimizer"]
    )
    assert "--seed has no value" in gradus.refuses("--seed")
    assert "name the data" in gradus.refuses("shapes", "--dataset=other")


def test_json_escapes_and_the_home_folder(gradus, data, config):
    gradus.env["HOME"] = str(data(classes=2).parent)
    config(json.dumps({"data": {"source": "~/data", "classes": ["😀", "\\ud83d\\ude00"]}}), "c.json")
    assert gradus.train("--config=~/c.json").config["data"]["classes"] == ["😀", "\\ud83d\\ude00"]


FLAX = '''"""A config. config.seed = 9 is only an example."""
import ml_collections


def get_config():
  """The defaults."""
  config = ml_collections.ConfigDict()
  config.dataset = 'mnist'  # A comment.
  config.dataset_dir = "data"
  config.learning_rate = 1e-1
  config.momentum = (
      0.5)
  config.num_epochs = 2.0
  config.num_train_steps = -1
  config.cache = True
  {more}
  return config


def metrics():
  return []
'''


def test_a_flax_config_is_read_as_data(gradus, data, config):
    data(shape=(28, 28))
    run = gradus.train(
        config(FLAX.format(more="open('was-run', 'w')"), "default.py"), "--config.batch_size=16"
    )
    assert not (gradus.folder / "was-run").exists()
    assert (run.config["seed"], run.config["num_epochs"], run.config["batch_size"]) == (0, 2, 16)
    assert [run.config["optimizer"][key] for key in ("learning_rate", "momentum", "nesterov")] == [
        0.1,
        0.5,
        True,
    ]
    assert "default.py has no nesterov key" in run.stdout
    assert run.stderr.startswith('warning: default.py, line 15: "cache" is not a setting')
    plain = gradus.train(config(FLAX.format(more="config.nesterov = False"), "default.py"))
    assert not plain.config["optimizer"]["nesterov"]
    assert "no nesterov key" not in plain.stdout


@pytest.mark.parametrize(
    ("statement", "line"),
    [
        ("config.batch_size = 2 * 8", 16),
        ("config.batch_size = size", 16),
        ("config.seed += 1", 16),
        ("config.seed = 1 6", 16),
        (r"config.workdir = 'caf\u00e9'", 16),
        ("if fast: return None\n  config.seed = 1", 17),
        ("config['seed'] = 1", 16),
        ("config.update(seed=1)", 16),
        ("setattr(config, 'seed', 1)", 16),
        ("config = base.get_config()", 16),
        ("config.seed = 1; config.batch_size = 2", 16),
        ("if fast: config.seed = 1", 16),
        ("if fast:\n    config.seed = 1", 17),
    ],
)
def test_any_other_python_that_sets_a_key_is_refused_by_line(gradus, config, statement, line):
    assert f"default.py, line {line}: " in gradus.refuses(config(FLAX.format(more=statement), "default.py"))


def test_the_schema_takes_the_recipes_and_a_saved_config_and_no_mistakes(gradus, data):
    validator = jsonschema.Draft202012Validator(json.loads(gradus("settings", "--schema").stdout))
    validator.check_schema(validator.schema)
    validator.validate(gradus.train(data()).config)
    for recipe in CONFIGS.glob("*.yaml"):
        validator.validate(yaml.safe_load(recipe.read_text()))
    assert not validator.is_valid({"batch_size": 0})
    assert not validator.is_valid({"model": {"nam": "resnet20"}})
