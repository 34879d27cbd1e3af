"""The commands with a backbone, which is a tiny ResNet with random weights."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.backbones import resnet_tensors, stripes, write_images, write_resnet, write_safetensors

FROZEN = ["--fine-tune=false", "--effort", "quick"]
TUNED = ["--recipe", "fine-tune", "--epochs", 2, "--no-report"]


@pytest.fixture
def data(tmp_path):
    write_images(tmp_path / "data/train", *stripes(24))
    write_images(tmp_path / "data/test", *stripes(12, (42, 51), seed=1))
    return tmp_path / "data"


@pytest.fixture
def train(fewfit, data, tmp_path):
    """Trains into tmp_path/name from tmp_path/tiny, and returns the report or else the refusal."""
    write_resnet(tmp_path / "tiny")

    def run(name, *flags, source=data, status=0):
        words = [source, "-o", name, "--backbone", "tiny", "--threads", 1, "--json", *flags]
        done = fewfit("train", *words, status=status, cwd=tmp_path)
        return done.stderr if status else json.loads(done.stdout)

    return run


def model_of(run):
    return (run / "model.safetensors").read_bytes()


def header_of(run):
    return json.loads(model_of(run)[8 : 8 + int.from_bytes(model_of(run)[:8], "little")])


def tensor_of(run, name):
    model = model_of(run)
    start, end = header_of(run)[name]["data_offsets"]
    return np.frombuffer(model[8 + int.from_bytes(model[:8], "little") :][start:end], "f4")


def probabilities(fewfit, run, data):
    answers = json.loads(fewfit("predict", run, data, "--json").stdout)["predictions"]
    return np.array([answer["probabilities"] for answer in answers])


@pytest.mark.parametrize("flags", [FROZEN, ["--fine-tune", "--epochs", 2, "--folds", 2]])
def test_a_model_stands_alone(fewfit, train, data, tmp_path, flags):
    run = tmp_path / "run"
    report = train("run", *flags)
    assert report["cv_error"] < 0.3 and report["test_error"] < 0.3
    assert "data:image/" in (run / "report.html").read_text()
    about = json.loads(header_of(run)["__metadata__"]["backbone"])
    assert (about["name"], about["licence"]) == ("tiny", "apache-2.0")
    assert bytes(tmp_path) not in model_of(run)

    fewfit("train", data, "-o", tmp_path / "again", "--recipe", run / "recipe.yaml", "--no-report")
    assert model_of(tmp_path / "again") == model_of(run)

    shutil.rmtree(tmp_path / "tiny")
    assert json.loads(fewfit("eval", run, data, "--json").stdout)["error"] == report["test_error"]
    assert json.loads(fewfit("inspect", run, data, "--json").stdout)["effective_rank"] >= 1
    assert json.loads(fewfit("bounds", run, data, "--json").stdout)["bounds"]
    noise = np.random.default_rng(0).integers(0, 2, (2, 9, 9, 3), np.uint8) * 255
    np.save(tmp_path / "noise.npy", noise)
    assert fewfit("predict", run, tmp_path / "noise.npy").stdout.count(",unfamiliar,") == 2


def test_a_certificate_and_a_comparison(fewfit, train, data, tmp_path):
    train("run", *FROZEN, "--certify", "--no-report")
    assert json.loads(fewfit("bounds", tmp_path / "run", data, "--json").stdout)["certificate"] > 0
    words = ["--methods", "vanilla,fc-reg", "--seeds", 2, "--epochs", 1, "--fine-tune", "--json"]
    done = fewfit("compare", data, "--backbone", "tiny", "-o", "both", *words, cwd=tmp_path)
    assert all(method["mean"] < 0.3 for method in json.loads(done.stdout)["methods"])


@pytest.mark.parametrize("flags", [["--fc-reg", 0.1], ["--optimiser", "kfac"]])
def test_fine_tuning_moves_the_upper_stages_alone(train, tmp_path, flags):
    train("run", *TUNED, *flags)
    published = resnet_tensors()

    def likeness(layer, name):
        ours = tensor_of(tmp_path / "run", f"net0.{layer}.weights")
        theirs = published[f"{name}.weight"].transpose(2, 3, 1, 0).ravel()
        return np.abs(ours / np.linalg.norm(ours) - theirs / np.linalg.norm(theirs)).max()

    assert likeness(1, "conv1") == likeness(17, "layer2.0.downsample.0") == 0
    assert 1e-6 < likeness(21, "layer3.0.conv1") < 0.05


def test_fine_tuning_resumes_on_the_same_weights_only(train, tmp_path):
    train("whole", *TUNED)
    train("parts", *TUNED, "--steps", 1)
    write_resnet(tmp_path / "tiny", seed=1)
    assert "was started" in train("parts", *TUNED, "--resume", status=1)
    write_resnet(tmp_path / "tiny")
    train("parts", *TUNED, "--resume")
    assert model_of(tmp_path / "parts") == model_of(tmp_path / "whole")


def test_the_size_of_published_filters_does_not_matter(fewfit, train, data, tmp_path):
    train("usual", *TUNED)
    factors = {"layer4.0.conv1.weight": 20, "layer4.0.bn1.running_mean": 20}
    factors["layer4.0.bn1.running_var"] = 400
    tensors = {name: value * factors.get(name, 1) for name, value in resnet_tensors().items()}
    write_safetensors(tmp_path / "tiny/model.safetensors", tensors)
    train("scaled", *TUNED)
    usual, scaled = (probabilities(fewfit, tmp_path / name, data) for name in ("usual", "scaled"))
    assert_allclose(usual, scaled, atol=1e-3)


def test_freezing_stages_asks_for_fine_tuning(train):
    assert train("run", "--frozen-stages", 3, "--epochs", 1, "--folds", 0)["recipe"] == "fine-tune"


def test_the_first_head_follows_the_class_weights(fewfit, train, tmp_path):
    twins = tmp_path / "twins.npz"  # Each image has both labels, so the weights alone decide.
    np.savez(twins, X=stripes(8)[0].repeat(2, axis=0), y=[0, 1] * 8)
    train("run", *TUNED, "--lr", 1e-8, "--class-weights", "0=1,1=4", source=twins)
    assert probabilities(fewfit, tmp_path / "run", twins)[:, 1].mean() > 0.7


def test_depth_and_grey_change_nothing(fewfit, train, tmp_path):
    images, labels = stripes(24, (32, 32))
    grey = images[..., 0]
    grey[0, 0, :2] = 0, 255
    forms = {"colour": np.stack([grey] * 3, -1), "twelve": grey.astype(np.uint16) * 16 + 7}
    found = []
    for name, values in (forms | {"float": grey.astype("f4") / 100 - 1}).items():
        np.savez(tmp_path / f"{name}.npz", X=values, y=labels)
        train(name, "--recipe", "plain-table", "--epochs", 3, source=f"{name}.npz")
        found.append(probabilities(fewfit, tmp_path / name, tmp_path / f"{name}.npz"))
    assert_allclose(found[1:], [found[0]] * 2, atol=1e-3)


def test_what_does_not_fit_is_refused(fewfit, train, data, tmp_path):
    assert "needs a --backbone" in fewfit("train", data, "--fine-tune", status=2).stderr
    assert "needs a --backbone" in fewfit("train", data, "--frozen-stages", 1, status=2).stderr
    assert "which is off" in train("run", *FROZEN, "--frozen-stages", 1, status=2)
    np.savez(tmp_path / "bands.npz", X=np.ones((4, 20, 20, 5), np.uint8), y=[0, 1, 0, 1])
    assert "not 5 channels" in train("run", source="bands.npz", status=1)
    np.savez(tmp_path / "rows.npz", X=np.eye(4), y=[0, 1, 0, 1])
    assert "reads images, but the data holds feature" in train("run", source="rows.npz", status=1)

    weights = tmp_path / "tiny/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    assert "damaged or cut short" in train("run", status=1)
    write_safetensors(weights, resnet_tensors() | {"bn1.bias": np.full(8, np.nan, "f4")})
    assert "'bn1.bias' is not finite" in train("run", status=1)
    weights.unlink()
    assert "has no model.safetensors" in train("run", status=1)
    write_resnet(tmp_path / "tiny", model_args={"output_stride": 8})
    assert "'output_stride' is not supported" in train("run", status=1)
    (tmp_path / "tiny/config.json").write_text('{"model_type": "gpt2"}')
    assert "gpt2" in train("run", status=1)
