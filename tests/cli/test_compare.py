import json


def test_runs_are_listed_with_their_scores_and_what_differs(gradus, data):
    source = data()
    runs = [
        gradus.train(source, num_epochs=1, optimizer__learning_rate=rate, run_dir=f"r{rate}")
        for rate in (0.1, 0.2)
    ]
    listed = json.loads(gradus("compare", "r0.1", "r0.2", "--json").stdout)
    for run, row, rate in zip(runs, listed, (0.1, 0.2), strict=True):
        scores = gradus.evaluate(run.folder)
        assert [row[key] for key in ("accuracy", "accuracy_interval")] == [
            scores["accuracy"],
            scores["accuracy_interval"],
        ]
        assert (row["settings"], row["model_bytes"]) == (
            {"optimizer.learning_rate": rate},
            run.export.stat().st_size,
        )
    gradus.train(source, num_epochs=2, run_dir="r0.2")
    assert json.loads(gradus("compare", "r0.2", "--json").stdout)[0]["seconds"] > listed[1]["seconds"] > 0

    for name in ("result.json", "seconds.txt"):  # An earlier release wrote neither.
        (gradus.folder / "r0.1" / name).unlink()
    header, first, second = gradus("compare", "r0.1", "r0.2").stdout.splitlines()
    assert first[header.index("accuracy") :].startswith(f"{100 * listed[0]['accuracy']:.2f} ")
    assert second.endswith("num_epochs=2 optimizer.learning_rate=0.2")


def test_other_data_is_noted_and_other_folders_are_refused(gradus, data):
    gradus.train(data(), num_epochs=1, run_dir="a")
    gradus.train(data(), num_epochs=1, run_dir="b", data__val_split="test[:50%]")
    assert "the runs differ in their data" in gradus("compare", "a", "b").stdout
    assert "is no run folder" in gradus.fails("compare", "a", "a/export")
