"""fewfit train: its results, and the same model however it is run."""

import json
import signal

import pytest
import yaml
from run_support import (
    QUICK,
    blobs,
    files_of,
    images,
    model_of,
    report,
    rows_of,
    start_until,
    table,
    write_table,
)

PAPER = ["--recipe", "paper-mnist", "--epochs", 3]


def test_a_run_holds_its_files_and_figures(fewfit, tmp_path):
    data, test = table(tmp_path / "my data.csv"), table(tmp_path / "test.csv", seed=1)
    result = report(
        fewfit, "train", data, "--test", test, "--lr", 0.01, "--threads", 1, cwd=tmp_path
    )
    assert (result["n_train"], result["classes"]) == (90, ["a", "b", "c"])
    assert result["test_error"] < 0.05 and result["seconds"] > 0
    assert (result["recipe"], result["run"]) == ("plain-table", "runs/my-data-1")
    run = tmp_path / result["run"]
    names = {path.name for path in run.iterdir()}
    pages = {"report.html", "report-plots"}
    assert names == {"model.safetensors", "recipe.yaml", "metrics.json", "history.csv", *pages}
    assert json.loads((run / "metrics.json").read_text())["test_error"] == result["test_error"]
    history = rows_of((run / "history.csv").read_text())
    assert len(history) == result["epochs"] and int(history[-1]["steps"]) == result["steps"]
    assert float(history[-1]["loss"]) < float(history[0]["loss"])
    assert report(fewfit, "eval", run, test)["error"] == result["test_error"]
    assert report(fewfit, "train", data, *QUICK, cwd=tmp_path)["run"] == "runs/my-data-2"


@pytest.mark.parametrize("recipe", ["paper-mnist", "plain-image"])
def test_the_thread_count_leaves_no_trace(fewfit, tmp_path, recipe):
    data = images(tmp_path / "x.npz")
    for threads in (1, 2, 3, 7):
        options = ["--recipe", recipe, "--epochs", 2, "--threads", threads]
        fewfit("train", data, *options, "-o", tmp_path / str(threads))
        assert model_of(tmp_path / str(threads)) == model_of(tmp_path / "1")


def test_the_seed_matters_and_the_test_data_does_not(fewfit, tmp_path):
    data, other = table(tmp_path / "x.csv"), table(tmp_path / "y.csv", {"b": 9, "z": 9}, seed=1)
    options = [*QUICK, "--early-stopping", 2]
    fewfit("train", data, *options, "-o", tmp_path / "plain")
    fewfit("train", data, *options, "--test", other, "-o", tmp_path / "tested")
    fewfit("train", data, *options, "--seed", 5, "-o", tmp_path / "seeded")
    assert model_of(tmp_path / "plain") == model_of(tmp_path / "tested")
    assert model_of(tmp_path / "plain") != model_of(tmp_path / "seeded")


def test_steps_then_resume_equals_one_run(fewfit, tmp_path):
    train = ["train", images(tmp_path / "x.npz", 100), *PAPER, "--threads", 1]
    whole = report(fewfit, *train, "-o", tmp_path / "whole")
    run = tmp_path / "parts"
    for steps in (0, 2, 7):
        part = report(fewfit, *train, "-o", run, "--steps", steps, "--resume")
        assert (part["steps"], part["total_steps"]) == (steps, whole["steps"])
        assert model_of(run) != model_of(tmp_path / "whole")
    fewfit(*train, "-o", run, "--resume")
    assert model_of(run) == model_of(tmp_path / "whole")
    assert (run / "history.csv").read_text() == (tmp_path / "whole/history.csv").read_text()
    assert not (run / "checkpoint.safetensors").exists()
    again = fewfit(*train, "-o", run, "--resume", "--json")
    assert "already finished" in again.stderr
    assert json.loads(again.stdout)["steps"] == whole["steps"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_resumes_to_the_same_model(fewfit, build, tmp_path, stop):
    train = ["train", images(tmp_path / "x.npz"), *PAPER, "--epochs", 150, "--threads", 1]
    fewfit(*train, "-o", tmp_path / "whole")
    run = tmp_path / "stopped"
    arguments = [*train, "-o", run, "--checkpoint-every", 0]
    process = start_until(build, arguments, (run / "checkpoint.safetensors").exists)
    process.send_signal(stop)
    process.communicate()
    assert process.returncode == -stop and not (run / "model.safetensors").exists()
    assert "continuing from step" in fewfit(*train, "-o", run, "--resume", "--threads", 2).stderr
    assert model_of(run) == model_of(tmp_path / "whole")
    resumed, whole = files_of(run), files_of(tmp_path / "whole")
    assert resumed.keys() == whole.keys() and resumed["report.html"] == whole["report.html"]


@pytest.mark.parametrize("steps", [[], ["--steps", 2]])
def test_resume_refuses_another_job(fewfit, tmp_path, steps):
    data, run = table(tmp_path / "x.csv"), tmp_path / "run"
    fewfit("train", data, *QUICK, *steps, "-o", run)
    resume = [*QUICK, "-o", run, "--resume"]
    assert "lr differs" in fewfit("train", data, *resume, "--lr", 0.123, status=1).stderr
    rows = blobs({"a": 30, "b": 30, "c": 30})
    rows[0][-1] = "a" if rows[0][-1] != "a" else "b"
    relabelled = write_table(tmp_path / "y.csv", rows)
    assert "other data" in fewfit("train", relabelled, *resume, status=1).stderr
    fewfit("train", data.rename(tmp_path / "moved.csv"), *resume)


def test_class_names_stay_literal_and_in_natural_order(fewfit, tmp_path):
    names = ["1", "2", "007", "10", "NA", "None", "null"]
    data = table(tmp_path / "x.csv", {**dict.fromkeys(names, 4), "": 3}, width=8)
    done = fewfit("train", data, *QUICK, "-o", tmp_path / "run", "--json")
    result = json.loads(done.stdout)
    assert (result["classes"], result["n_train"]) == (names, 28)
    assert "3" in done.stderr and "label" in done.stderr


def test_rare_classes_are_kept_and_shown(fewfit, tmp_path):
    counts = {"common": 60, "two": 2, "one": 1}
    data, test = table(tmp_path / "x.csv", counts), table(tmp_path / "y.csv", counts, seed=1)
    options = [*QUICK, "--early-stopping", 3, "--test", test]
    shown = fewfit("train", data, *options, "-o", tmp_path / "run").stdout
    assert "3 classes" in shown and "Balanced accuracy" in shown and "Missed" in shown
    assert "Majority baseline: 4.76%" in shown


@pytest.mark.parametrize(("count", "batch"), [(65, 64), (20, 32)])
def test_every_epoch_makes_one_update(fewfit, tmp_path, count, batch):
    data = images(tmp_path / "x.npz", count)
    result = report(fewfit, "train", data, *PAPER, "--batch-size", batch, "-o", tmp_path / "run")
    assert result["epochs"] == 3 and 3 <= result["steps"] <= 6


def test_one_class_or_none_is_a_clear_error(fewfit, tmp_path):
    run = tmp_path / "run"
    lone = table(tmp_path / "lone.csv", {"cat": 9})
    assert "only one class, 'cat'" in fewfit("train", lone, "-o", run, status=1).stderr
    (tmp_path / "empty.csv").write_text("x,label\n")
    assert "empty.csv" in fewfit("train", tmp_path / "empty.csv", "-o", run, status=1).stderr
    assert not run.exists()


def test_faulty_test_data_is_found_before_training(fewfit, tmp_path):
    data, run = images(tmp_path / "x.npz"), tmp_path / "run"
    for test in (tmp_path / "absent.npz", table(tmp_path / "table.csv")):
        done = fewfit("train", data, "--epochs", 100000, "--test", test, "-o", run, status=1)
        assert test.name in done.stderr and not run.exists()


def test_divergence_leaves_no_run(fewfit, tmp_path):
    options = ["--epochs", 50, "--lr", 1e6, "--weight-decay", 1e6, "--checkpoint-every", 0]
    data, run = images(tmp_path / "x.npz"), tmp_path / "run"
    done = fewfit("train", data, "--recipe", "paper-mnist", *options, "-o", run, status=1)
    assert "diverged" in done.stderr and not run.exists()


def test_take_is_part_of_the_recipe(fewfit, tmp_path):
    data = table(tmp_path / "x.csv")
    assert (
        report(fewfit, "train", data, *QUICK, "--take", 12, "-o", tmp_path / "a")["n_train"] == 12
    )
    assert yaml.safe_load((tmp_path / "a/recipe.yaml").read_text())["take"] == 12
    assert report(fewfit, "eval", tmp_path / "a", data)["n"] == 78
    assert "91" in fewfit("train", data, "--take", 91, "-o", tmp_path / "b", status=1).stderr


def test_split_picks_a_part(fewfit, tmp_path):
    for name, count in (("train", 30), ("val", 18), ("test", 9)):
        images(tmp_path / f"{name}.npz", count, seed=count)
    run = tmp_path / "run"
    result = report(fewfit, "train", tmp_path, *PAPER, "-o", run)
    assert (result["n_train"], result["test"]["n"]) == (30, 9)
    assert report(fewfit, "eval", run, tmp_path)["n"] == 9
    assert report(fewfit, "eval", run, tmp_path, "--split", "val")["n"] == 18
    assert len(rows_of(fewfit("predict", run, tmp_path, "--split", "train").stdout)) == 30
    checked = report(fewfit, "check", tmp_path)
    assert (checked["n"], checked["test"]["n"]) == (30, 9)
    assert (checked["classes"], checked["skipped"]) == (dict.fromkeys("012", 10), [])
    refused = fewfit("eval", run, tmp_path / "val.npz", "--split", "test", status=1)
    assert "no test part" in refused.stderr


@pytest.mark.slow
def test_the_published_mnist_draw(fewfit, shared, tmp_path):
    draw = ["--subset", shared / "data/draws/mnist-250/0.txt", "--recipe", "paper-mnist"]
    result = report(fewfit, "train", shared / "data/mnist", *draw, "-o", tmp_path / "run")
    assert (result["n_train"], result["test"]["n"]) == (250, 10000)
    assert result["test_error"] < 0.09
