"""What folders and tables stand for, and what is refused because it may be read in two ways."""

import io
import tarfile
import zipfile

import pytest
from PIL import Image

from layouts import TINY, Reading, draw, fill, refusal, stem, write

TRAIN, VAL = {"a": 4, "b": 3}, {"a": 1, "b": 2}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("train", "val"),
    [
        ("training_set/training_set/{label}", "test_set/test_set/{label}"),
        ("x/x/TrainImages/{label}", "x/x/ValImages/{label}"),
        ("cars_train/{label}", "cars_test/{label}"),
        ("train/images/{label}", "dev/images/{label}"),
        ("train/batch_{i}/{label}", "val/{label}"),
        ("train.X{i}/{label}", "val.X/{label}"),
        ("{label}/train", "{label}/test"),
        ("images/{label}", "test/{label}"),
    ],
)
def test_splits_go_by_many_names(gradus, root, train, val):
    fill(root, train + "/{i}.jpg", TRAIN)
    fill(root, val + "/{i}.jpg", VAL)
    assert Reading(gradus, root).counts == (TRAIN, VAL)


@pytest.mark.parametrize("batch", ["batch{i}", "2024-05-1{i}", "10{i}APPLE", "plants_part_{i}"])
def test_batches_never_become_classes(gradus, root, batch):
    fill(root / "sorted", batch + "/{label}/1.jpg", TRAIN)
    assert Reading(gradus, root / "sorted").counts == (TRAIN, {})
    rows = fill(root / "flat", batch + "/p{i}.jpg", TRAIN)
    assert "batches of pictures without labels" in refusal(gradus, root / "flat")
    assert len(Reading(gradus, root / "flat", "--data.labels=folders").classes) == 7
    write(root / "flat/labels.csv", *(f"{stem(name)},{label}" for name, label in rows))
    assert Reading(gradus, root / "flat").counts == (TRAIN, {})


@pytest.mark.parametrize(
    "names",
    [
        ["valid", "invalid"],
        ["bullet_train", "steam_train"],
        ["bus", "train", "test_tube"],
        ["mask", "no_mask"],
        ["label", "no_label", "prediction"],
        ["photo", "painting", "mask"],
        ["photo", "sketch"],
        ["class_0", "class_1"],
        ["cat_images", "dog_images"],
    ],
    ids=str,
)
def test_classes_may_be_named_like_other_things(gradus, root, names):
    fill(root, "{label}/{i}.jpg", dict.fromkeys(names, 2))
    assert Reading(gradus, root).counts == (dict.fromkeys(names, 2), {})


def test_two_levels_of_folders_may_each_be_the_classes(gradus, root):
    fill(root, "day/{label}/{i}.jpg", TRAIN)
    fill(root, "night/{label}/{i}.jpg", VAL)
    message = refusal(gradus, root)
    assert 'the classes may be "day", "night", or the "a", "b"' in message
    assert Reading(gradus, root, "--data.labels=folders").train == {"day": 7, "night": 3}
    for option in ("--data.labels=subfolders", "--data.classes=[a, b]"):
        assert Reading(gradus, root, option).train == {"a": 5, "b": 5}


@pytest.mark.parametrize(
    ("patterns", "doubt"),
    [
        (["{label}", "test"], "test: may be a split, or a class"),
        (["{label}", "val/{label}"], "val: may be a split, or a class"),
        (["{label}", "flowers/{label}"], 'flowers: holds "a", "b" again'),
        (["data/{label}", "samples"], "data: may hold the classes"),
        (["batch1/{label}", "extra/{label}", "extra/c"], "batch1: may hold the classes"),
        (["train/day/{label}", "train/night/{label}", "val/day/{label}"], "the classes may be"),
        (["plain/train/{label}", "plain/val/{label}", "augmented/train/{label}"], "one of several data sets"),
        (
            ["fold_0/train/{label}", "fold_0/val/{label}", "fold_1/train/{label}", "fold_1/val/{label}"],
            "one of several data sets",
        ),
    ],
)
def test_folders_that_may_be_no_classes_are_refused(gradus, root, patterns, doubt):
    for pattern in patterns:
        fill(root, pattern + "/{i}.jpg", TRAIN)
    assert doubt in refusal(gradus, root)
    assert len(Reading(gradus, root, "--data.labels=folders").classes) > 1
    if patterns[0] == "{label}":
        assert Reading(gradus, root, f"--data.ignore=./{patterns[1].split('/')[0]}/").train == TRAIN


@pytest.mark.parametrize("labels", ["folders", "table"])
@pytest.mark.parametrize("splits", ["lists", "column"])
def test_lists_beside_the_labels_give_the_splits(gradus, root, labels, splits):
    folder = "images/{label}/" if labels == "folders" else "images/"
    parts = {"train": fill(root, folder + "1{i}.jpg", TRAIN), "test": fill(root, folder + "2{i}.jpg", VAL)}
    rows = [(name, label, split) for split, some in parts.items() for name, label in some]
    if labels == "table":
        write(root / "labels.csv", "file,label", *(f"{name},{label}" for name, label, _ in rows))
    if splits == "column":
        write(root / "splits.csv", "file,set", *(f"{name},{split}" for name, _, split in rows))
    for split, some in parts.items() if splits == "lists" else []:  # As Food-101 has them.
        write(
            root / f"meta/{split}.txt",
            *(name.removeprefix("images/").removesuffix(".jpg") for name, _ in some),
        )
    assert Reading(gradus, root).counts == (TRAIN, VAL)
    assert Reading(gradus, root, "--data.split_column=off").counts == ({"a": 5, "b": 5}, {})


def test_the_folders_of_a_tables_pictures_give_the_splits(gradus, root):
    rows = fill(root, "train/{label}/{i}.jpg", TRAIN)
    more = fill(root, "val/{label}/{i}.jpg", VAL)
    table = write(root / "labels.csv", "file,label", *map(",".join, rows))
    assert Reading(gradus, root, "--data.labels=table").counts == (TRAIN, VAL)
    assert Reading(gradus, write(table, *map(",".join, rows + more))).counts == (TRAIN, VAL)
    assert Reading(gradus, write(table, *map(",".join, more))).counts == (VAL, {})


def test_other_tables_and_columns_are_not_taken_for_labels_or_files(gradus, root):
    rows = fill(root, "animals/{i}.jpg", TRAIN)
    draw(root, "animals/99.jpg")
    lines = [f"{i},{stem(name)},f,{label}" for i, (name, label) in enumerate(reversed(rows))]
    write(root / "train.csv", "index,img_id,sex,label", *lines)
    write(root / "test.csv", "img_id,sex", "99,m")
    write(root / "train_sizes.csv", "file,width", *(f"{name},8" for name, _ in rows))
    assert Reading(gradus, root).counts == (TRAIN, {})
    run = gradus.train(root, *TINY, num_epochs=1, data__val_fraction=0.3)
    assert gradus.evaluate(run.folder)["examples"] == 2
    assert "data.file_column" in refusal(gradus, write(root / "train.csv", "row,img_id,sex,label", *lines))
    (root / "train_sizes.csv").unlink()
    captions = write(root / "train.csv", "file,text", *(f"{name},photo {name}" for name, _ in rows))
    assert "not clear which of the columns" in refusal(gradus, captions)
    flags = write(root / "train.csv", "file,label,valid", *(f"{name},{label},1" for name, label in rows))
    assert "--data.split_column=valid if it does" in refusal(gradus, flags)


def test_a_table_in_each_folder_may_give_the_labels(gradus, root):
    for site in ("north", "south"):
        write(root / site / "labels.csv", "file,label", *map(",".join, fill(root / site, "{i}.jpg", TRAIN)))
    assert "--data.labels=table" in refusal(gradus, root)
    assert Reading(gradus, root, "--data.labels=table").train == {"a": 8, "b": 6}


def test_a_table_and_the_folders_must_agree(gradus, root):
    rows = fill(root, "{label}/{i}.jpg", TRAIN)
    lines = [f"{name},{int(label == 'b')}" for name, label in rows]
    write(root / "labels.csv", "name,label", *lines)
    assert Reading(gradus, root).train == TRAIN
    write(root / "labels.csv", "name,label", "a/0.jpg,1", *lines[1:])
    assert "--data.labels=table or --data.labels=folders" in refusal(gradus, root)
    assert Reading(gradus, root, "--data.labels=table").train == {"0": 3, "1": 4}
    assert Reading(gradus, root, "--data.labels=folders").train == TRAIN


def test_two_tables_compete_until_one_is_left_out(gradus, root):
    rows = fill(root, "{i}.jpg", TRAIN)
    write(root / "first.csv", *(f"{name},{label}" for name, label in rows))
    write(root / "second.csv", *(f"{name},{label}x" for name, label in rows))
    assert "may give the labels, and so may" in refusal(gradus, root)
    assert Reading(gradus, root, "--data.ignore=second.csv").train == TRAIN


def test_no_class_vanishes(gradus, root):
    fill(root, "{label}/{i}.jpg", TRAIN)
    write(root / "docs/paper.pdf", "%PDF")
    write(root / "c/2024/1.dcm", "")
    assert "data/c: would be a class, but gradus does not read DICOM" in refusal(gradus, root)
    (root / "c/2024/1.dcm").unlink()
    (root / "c/download").write_bytes((root / "a/0.jpg").read_bytes())
    assert "its pictures are not named as such" in refusal(gradus, root)
    assert Reading(gradus, root, "--data.ignore=c").train == TRAIN


def test_a_validation_class_without_training_pictures_is_not_told_to_merge(gradus, root):
    fill(root, "train/{label}/{i}.jpg", TRAIN)
    draw(root, "val/c/1.jpg")
    assert "if not, add training pictures of it" in refusal(gradus, root)


@pytest.mark.parametrize(
    "cell",
    [
        "{name}",
        "{stem}",
        "{label}/{stem}",
        "/home/someone/set/{label}/{name}",
        "D:\\old\\{name}",
        "../input/x/images/{label}/{name}",
    ],
)
def test_a_cell_finds_its_file(gradus, root, cell):
    rows = fill(root, "images/{label}/p{i}.jpg", TRAIN)
    cells = [
        (cell.format(name=name.split("/")[-1], stem=stem(name), label=label), label) for name, label in rows
    ]
    assert Reading(gradus, write(root / "t.csv", *(f"{file},x{label}" for file, label in cells))).train == {
        "xa": 4,
        "xb": 3,
    }


def test_a_cell_that_fits_two_files_or_only_another_folders_is_refused(gradus, root):
    draw(root, "small/1.jpg", "small/2.jpg", "large/1.jpg", "large/2.jpg", "large/3.jpg")
    table = write(root / "t.csv", "id,label", "1,x", "2,y")
    assert '"1" may be "large/1.jpg" or "small/1.jpg"' in refusal(gradus, table).replace(
        '"small/1.jpg" or "large/1.jpg"', '"large/1.jpg" or "small/1.jpg"'
    )
    for option in (f"--data.root={root}/small", "--data.ignore=large"):
        assert Reading(gradus, table, option).train == {"x": 1, "y": 1}
    write(table, "/old/small/1.jpg,x", "/old/small/3.jpg,y")
    assert 'there is no file "/old/small/3.jpg"' in refusal(gradus, table)


@pytest.mark.parametrize(
    ("heading", "values", "options"),
    [
        ("is_valid", ("False", "True"), []),
        ("is_training_image", (1, 0), []),
        ("data set", ("TRAIN", "valid"), []),
        ("usage", ("Training", "PublicTest"), ["--data.split_column=usage"]),
        ("fold", (3, 0), ["--data.split_column=fold", "--data.val_split=0"]),
    ],
)
def test_a_split_column_is_known_by_its_values_or_named(gradus, root, heading, values, options):
    rows = [
        (*row, value)
        for counts, value in zip((TRAIN, VAL), values, strict=True)
        for row in fill(root, f"{value}{{i}}.jpg", counts)
    ]
    table = write(root / "t.csv", f"fname,label,{heading}", *(",".join(map(str, row)) for row in rows))
    assert Reading(gradus, table, *options).counts == (TRAIN, VAL)
    assert Reading(gradus, table, "--data.split_column=off").counts == ({"a": 5, "b": 5}, {})


def test_columns_can_be_named(gradus, root):
    rows = fill(root, "{i}.jpg", TRAIN)
    table = write(
        root / "t.csv",
        "image,crop,label,a,b",
        *(f"0.jpg,{n},?,{int(k == 'a')},{int(k == 'b')}" for n, k in rows),
    )
    assert Reading(gradus, table, "--data.file_column=crop", "--data.label_column=[a, b]").train == TRAIN
    assert 'has no column "dx", which data.label_column names' in refusal(
        gradus, table, "--data.label_column=dx"
    )


def test_other_data_need_not_be_laid_out_as_the_runs(gradus, root):
    rows = fill(root / "first", "{i}.jpg", TRAIN)
    write(root / "first/t.csv", "file,dx,age", *(f"{name},{label},7" for name, label in rows))
    run = gradus.train(root / "first", *TINY, data__label_column="dx", num_epochs=1)
    rows = fill(root / "second", "x{i}.jpg", VAL)
    for header in ("file,age,dx", "file,age,label"):
        table = write(root / "second/t.csv", header, *(f"{name},7,{label}" for name, label in rows))
        assert [one["examples"] for one in gradus.evaluate(run.folder, table)["classes"]] == [1, 2]


def test_the_summary_shows_the_classes_with_their_counts(gradus, root):
    fill(root, "{label}/{i}.jpg", TRAIN)
    assert "classes:    a (4), b (3)\n" in gradus.train(root, *TINY, num_epochs=1).stdout


def test_parquet_is_sent_to_python(gradus, root):
    file = write(root / "data/train-00000-of-00001.parquet", "PAR1")
    for source in (file, root):
        assert "gradus.train(pandas.read_parquet(" in refusal(gradus, source)


def pack(path, entries):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in entries.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(
        path, "w" + {".gz": ":gz", ".xz": ":xz", ".bz2": ":bz2"}.get(path.suffix, "")
    ) as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
            entry.size = 0 if entry.issym() else len(content)
            archive.addfile(entry, None if entry.issym() else io.BytesIO(content))
    return path


@pytest.mark.parametrize("ending", ["zip", "tar", "tar.gz", "tar.xz", "tar.bz2"])
def test_an_archive_trains_as_its_folder_does(gradus, root, ending):
    gradus.env["LC_ALL"] = "C"
    entries = {
        name: (root / name).read_bytes() for name, _ in fill(root, "set/{label}/{i}.jpg", {"a": 4, "猫": 3})
    }
    archive = pack(gradus.folder / f"photos.{ending}", entries | {"__MACOSX/set/a/._0.jpg": b"x"})
    run = gradus.train(archive, *TINY, num_epochs=1, run_dir="run")
    assert run.metrics == gradus.train(root, *TINY, num_epochs=1).metrics
    assert run.config["data"]["classes"] == ["a", "猫"]
    assert "resumed:" in gradus.train(archive, *TINY, num_epochs=2, run_dir="run").stdout
    del entries["set/a/0.jpg"]
    assert Reading(gradus, pack(archive, entries)).train == {"a": 3, "猫": 3}


def test_an_archive_stays_in_its_folder_and_within_bounds(gradus, root):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    entries = {"a/1.png": picture.getvalue(), "b/1.png": picture.getvalue()}
    root.mkdir()
    for name in ("../../../../../data/out.png", str(root / "out.png")):
        for file in ("out.zip", "out.tar"):
            assert "leads outside" in refusal(gradus, pack(gradus.folder / file, entries | {name: b"x"}))
    linked = pack(gradus.folder / "link.tar", entries | {"c": str(root), "c/out.png": picture.getvalue()})
    assert Reading(gradus, linked).classes == ["a", "b", "c"]
    assert list(root.iterdir()) == []
    bomb = pack(gradus.folder / "bomb.tar.bz2", entries | {"a/2.png": bytes(300 << 20)})
    assert "which is the limit for an archive of its size" in refusal(gradus, bomb)
    assert not list(gradus.folder.glob("cache/gradus/archives/*/bomb*"))
    cut = pack(gradus.folder / "cut.tar.gz", entries)
    cut.write_bytes(cut.read_bytes()[:-40])
    assert "cannot be unpacked" in refusal(gradus, cut)


def test_a_row_may_name_its_file_beyond_the_header(gradus, root):
    root.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8)).save(root / "a.png")
    (root / "labels.csv").write_text("number,label\n0,x,more,a.png\n")
    assert "labels.csv" in gradus.fails("check", root / "labels.csv", "--model.name=mnist_cnn")
