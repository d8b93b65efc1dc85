"""Tables in the encodings that spreadsheets save in, as Python writes them."""

import pytest

from pictures import write_photos

pytestmark = pytest.mark.usefixtures("from_scratch")


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("windows-1252", ["café", "thé"]),
        ("windows-1251", ["кот", "пёс"]),
        ("GBK", ["狗", "猫"]),
        ("Shift_JIS", ["犬", "表"]),
    ],
)
def test_a_table_that_is_not_utf8_needs_its_encoding_once(gradus, encoding, classes):
    photos = write_photos(gradus.folder / "photos", {"0": 5, "1": 5})
    rows = [f"{file.relative_to(photos)},{classes[int(file.parent.name)]}" for file in photos.glob("*/*")]
    (table := photos / "labels.csv").write_bytes("\n".join(["file,label", *rows]).encode(encoding))
    message = gradus.refuses(table)
    assert "labels.csv: line 2 is not text in UTF-8" in message
    assert "--data.encoding=" in message

    run = gradus.train(table, data__encoding=encoding, num_epochs=1, run_dir="run")
    assert run.config["data"]["classes"] == classes
    assert [one["name"] for one in gradus.evaluate("run")["classes"]] == classes
    assert "resumed:" in gradus.train(table, num_epochs=2, run_dir="run").stdout


def test_an_unknown_encoding_is_refused(gradus):
    assert "such as windows-1252" in gradus.refuses(data__encoding="klingon")
