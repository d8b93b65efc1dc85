"""The layouts of well-known data sets and tools, drawn again with pictures of our own."""

import json

import pytest

from layouts import Reading, draw, fill, refusal, stem, write

TRAIN, VAL = {"a": 4, "b": 3}, {"a": 1, "b": 2}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


def test_kaggles_table_beside_two_folders(gradus, root):
    rows = fill(root, "train_images/{i}.jpg", {"0": 4, "1": 3})
    draw(root, "test_images/0.jpg", "test_images/77.jpg")
    write(root / "train.csv", "image_id,label", *(f"{stem(name)}.jpg,{label}" for name, label in rows))
    write(root / "sample_submission.csv", "image_id,label", "0.jpg,4", "77.jpg,4")
    write(root / "test.csv", "image_id", "0.jpg", "77.jpg")
    read = Reading(gradus, root)
    assert read.counts == ({"0": 4, "1": 3}, {})
    assert 'splits that are not used: "test_images"' in read.notes
    (root / "train_images/0.jpg").unlink()  # The test set's picture of that name is another one.
    assert 'line 2: there is no file "0.jpg"' in refusal(gradus, root)


@pytest.mark.parametrize("source", ["", "labels.csv"])
def test_dog_breeds_ids(gradus, root, source):
    rows = fill(root, "train/{i:08x}.jpg", TRAIN)
    draw(root, "test/ffff.jpg")
    write(root / "labels.csv", "id,breed", *(f"{stem(name)},{label}" for name, label in rows))
    assert Reading(gradus, root / source).counts == (TRAIN, {})


def test_dogs_and_cats_by_their_names(gradus, root):
    fill(root, "train/{label}.{i}.jpg", TRAIN)
    draw(root, "test1/1.jpg", "test1/2.jpg")
    message = refusal(gradus, root)
    assert '"train", "test1", which are splits without labels' in message
    assert 'if the classes are "a", "b", as the files\' names begin, add --data.labels=names' in message
    assert Reading(gradus, root, "--data.labels=names").counts == (TRAIN, {})


def test_roboflows_one_hot_table_in_each_split(gradus, root):
    for split, counts in {"train": TRAIN, "valid": VAL, "test": {"a": 2, "b": 2}}.items():
        rows = fill(root / split, "{i}_jpg.rf.0f3a.jpg", counts)
        lines = [f"{name}, {int(label == 'a')}, {int(label == 'b')}" for name, label in rows]
        write(root / split / "_classes.csv", "filename, a, b", *lines)
    write(root / "README.dataset.txt", "0_jpg.rf.0f3a.jpg is the first picture")
    read = Reading(gradus, root)
    assert read.counts == (TRAIN, VAL)
    assert '4 rows of "test" are not used' in read.notes
    assert Reading(gradus, root, "--data.val_split=test").val == {"a": 2, "b": 2}
    assert Reading(gradus, root / "valid").counts == (VAL, {})


def test_hugging_faces_imagefolder_with_json_lines(gradus, root):
    for split, counts in {"train": TRAIN, "test": VAL}.items():
        rows = fill(root / "data" / split, "{i}.png", counts)
        lines = [json.dumps({"file_name": name, "label": label, "boxes": [[1, 2]]}) for name, label in rows]
        write(root / "data" / split / "metadata.jsonl", *lines)
    assert Reading(gradus, root).counts == (TRAIN, VAL)


def test_captions_beside_class_folders_are_no_labels(gradus, root):
    rows = fill(root, "{label}/{i}.png", TRAIN)
    write(root / "metadata.csv", "file_name,text", *(f"{name},a photo called {name[2]}" for name, _ in rows))
    assert Reading(gradus, root).counts == (TRAIN, {})


def test_imagenettes_table_of_noisy_labels_leaves_the_folders_alone(gradus, root):
    rows = fill(root, "train/{label}/{i}.JPEG", TRAIN) + fill(root, "val/{label}/{i}.JPEG", VAL)
    lines = [f"{name},{label},a,{name.startswith('val')}" for name, label in rows]
    table = write(root / "noisy_imagenette.csv", "path,noisy_labels_0,noisy_labels_50,is_valid", *lines)
    assert Reading(gradus, root).counts == (TRAIN, VAL)
    assert "--data.label_column" in refusal(gradus, table)
    assert Reading(gradus, table, "--data.label_column=noisy_labels_0").counts == (TRAIN, VAL)


def test_tiny_imagenets_validation_table_without_a_header(gradus, root):
    for name, label in fill(root, "train/{label}/images/{label}_{i}.JPEG", TRAIN):
        write(root / f"train/{label}/{label}_boxes.txt", f"{stem(name)}.JPEG\t0\t0\t7\t7")
    rows = fill(root / "val/images", "val_{i}.JPEG", VAL)
    draw(root, "test/images/test_0.JPEG")
    write(root / "wnids.txt", "a", "b")
    write(root / "words.txt", "a\tant, emmet", "b\tbee")
    read = Reading(gradus, root)
    assert read.counts == (TRAIN, {})
    assert '"val" has neither class folders nor a table of labels' in read.notes
    write(root / "val/val_annotations.txt", *(f"{name}\t{label}\t0\t1\t7\t6" for name, label in rows))
    assert Reading(gradus, root).counts == (TRAIN, VAL)


def test_gtsrbs_class_folders_with_a_table_for_the_test_set(gradus, root):
    train, test = {"0": 4, "1": 3}, {"0": 1, "1": 2}
    header = "Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path"
    for table, pattern, counts in [("Train", "Train/{label}/{i}.png", train), ("Test", "Test/{i}.png", test)]:
        rows = fill(root, pattern, counts)
        write(root / f"{table}.csv", header, *(f"8,8,1,1,7,7,{label},{name}" for name, label in rows))
    draw(root, "Meta/0.png", "Meta/1.png")
    write(root / "Meta.csv", "Path,ClassId,ShapeId", "Meta/0.png,0,1", "Meta/1.png,1,1")
    assert Reading(gradus, root).counts == (train, test)


def test_intels_doubled_folders_with_prefixes(gradus, root):
    fill(root, "seg_train/seg_train/{label}/{i}.jpg", TRAIN)
    fill(root, "seg_test/seg_test/{label}/{i}.jpg", VAL)
    draw(root, "seg_pred/seg_pred/1.jpg")
    read = Reading(gradus, root)
    assert read.counts == (TRAIN, VAL)
    assert 'not used: "seg_pred"' in read.notes


def test_ham10000s_two_parts_and_its_lesions(gradus, root):
    rows = fill(root, "HAM10000_images_part_1/ISIC_1{i}.jpg", TRAIN)
    rows += fill(root, "HAM10000_images_part_2/ISIC_2{i}.jpg", VAL)
    assert "batches of pictures without labels" in refusal(gradus, root)
    lines = [f"HAM_{i // 2},{stem(name)},{label},histo,45,male" for i, (name, label) in enumerate(rows)]
    write(root / "HAM10000_metadata.csv", "lesion_id,image_id,dx,dx_type,age,sex", *lines)
    assert "data.label_column" in refusal(gradus, root)
    options = ["--data.label_column=dx", "--data.group_column=lesion_id", "--data.val_fraction=0.4"]
    assert Reading(gradus, root, *options).counts == ({"a": 3, "b": 3}, {"a": 2, "b": 2})


def test_isics_ground_truth_in_floats(gradus, root):
    for split, counts in {"Training": TRAIN, "Validation": VAL}.items():
        rows = fill(root, f"ISIC2018_Task3_{split}_Input/ISIC_{split[0]}{{i}}.jpg", counts)
        lines = [f"{stem(name)},{float(label == 'a')},{float(label == 'b')}" for name, label in rows]
        name = f"ISIC2018_Task3_{split}_GroundTruth"
        write(root / name / f"{name}.csv", "image,a,b", *lines)
    assert Reading(gradus, root).counts == (TRAIN, VAL)


def test_oxford_pets_lists_of_numbers_and_its_trimaps(gradus, root):
    everything = ["#Image CLASS-ID SPECIES BREED ID"]
    for table, counts in {"trainval": TRAIN, "test": VAL}.items():
        rows = fill(root, f"images/{{label}}_{len(table)}{{i}}.jpg", counts)
        draw(root, *(f"annotations/trimaps/{stem(name)}.png" for name, _ in rows))
        lines = [f"{stem(name)} {1 + (label == 'b')} 1 7" for name, label in rows]
        write(root / f"annotations/{table}.txt", *lines)
        everything += lines
    write(root / "annotations/list.txt", *everything)
    assert "--data.label_column" in refusal(gradus, root)
    assert Reading(gradus, root, "--data.label_column=2").counts == ({"1": 4, "2": 3}, {"1": 1, "2": 2})
    assert Reading(gradus, root, "--data.labels=names").counts == (TRAIN, VAL)


def test_planets_tags(gradus, root):
    tags = [
        "haze primary",
        "agriculture clear primary water",
        "clear primary",
        "clear primary water",
        "cloudy",
    ]
    draw(root, *(f"train-jpg/train_{i}.jpg" for i in range(5)), "test-jpg/test_0.jpg")
    write(root / "train_v2.csv", "image_name,tags", *(f"train_{i},{cell}" for i, cell in enumerate(tags)))
    assert "--task=multi_label" in refusal(gradus, root)
    expected = {"agriculture": 1, "clear": 3, "cloudy": 1, "haze": 1, "primary": 4, "water": 2}
    assert Reading(gradus, root, "--task=multi_label").counts == (expected, {})


@pytest.mark.parametrize(
    "address", ["/data/upload/3/8d3f1c2a-{}", "/data/local-files/?d=my%20photos/{}", "s3://bucket/set/{}?v=1"]
)
def test_label_studios_addresses(gradus, root, address):
    rows = fill(root / "photos", "photo {i}.jpg", TRAIN)
    tasks = [
        {"image": address.format(name.replace(" ", "%20")), "id": i, "choice": label, "annotator": 1}
        for i, (name, label) in enumerate(rows)
    ]
    table = write(
        root / "project-3.csv", ",".join(tasks[0]), *(",".join(map(str, t.values())) for t in tasks)
    )
    assert Reading(gradus, root).counts == (TRAIN, {})
    table.unlink()
    tasks[0]["choice"] = {"choices": ["a", "b"]}
    write(root / "project-3.json", json.dumps(tasks, indent=1))
    assert "--task=multi_label" in refusal(gradus, root)
    assert Reading(gradus, root, "--task=multi_label").counts == ({"a": 4, "b": 4}, {})


def test_cvats_folders_and_its_list(gradus, root):
    fill(root / "folders", "{label}/{label}_{i}.jpg", TRAIN)
    draw(root, "folders/no_label/1.jpg")
    read = Reading(gradus, root / "folders")
    assert read.counts == (TRAIN, {})
    assert "no_label" in read.notes
    draw(root, *(f"list/images/frame {i}.jpg" for i in range(3)))
    write(root / "list/synsets.txt", "ant", "bee")
    write(root / "list/default.txt", "frame 0.jpg 0", "frame 1.jpg 0 1", "frame 2.jpg")
    assert "--task=multi_label" in refusal(gradus, root / "list")
    assert Reading(gradus, root / "list", "--task=multi_label").counts == ({"0": 2, "1": 1}, {})


def test_masks_in_each_class_of_a_medical_set(gradus, root):
    fill(root, "{label}/images/{i}.png", TRAIN)
    fill(root, "{label}/masks/{i}.png", TRAIN)
    assert "--data.ignore='*/masks/*'" in refusal(gradus, root)
    for pattern in ("*/masks/*", "masks", "masks/", "**/masks/**", "[a/masks, b/mask?/*.png]"):
        assert Reading(gradus, root, f"--data.ignore={pattern}").counts == (TRAIN, {}), pattern


def test_masks_beside_their_ultrasound_pictures(gradus, root):
    fill(root, "{label}/{label} ({i}).png", TRAIN)
    fill(root, "{label}/{label} ({i})_mask.png", TRAIN)
    assert "--data.ignore='*?_mask*.*'" in refusal(gradus, root)
    assert Reading(gradus, root, "--data.ignore=*?_mask*.*").counts == (TRAIN, {})
