"""Where an export goes, and what it refuses."""

import json
import resource
import signal

import numpy as np
import pytest
from export_cases import export, make


@pytest.fixture
def case(fewfit, tmp_path_factory):
    return make("logistic", fewfit, tmp_path_factory)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        ("-o a/b/net.onnx", "a/b/net.onnx a/b/net_samples.json"),
        ("-o net --format onnx", "net net_samples.json"),
        ("-o out/ --format onnx", "out/model.onnx out/model_samples.json"),
        ("-o net.h", "net.c net.h net_samples.c"),
        ("-o out.v2 --format c --name n", "out.v2/n.c out.v2/n.h out.v2/n_samples.c"),
    ],
)
def test_paths(fewfit, case, tmp_path, flags, files):
    done = fewfit("export", case.run / "model.safetensors", *flags.split(), cwd=tmp_path)
    assert sorted(contents(tmp_path)) == files.split()
    assert "Left to the caller" in done.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--format c", "needs -o"),
        ("-o net", "needs --format"),
        ("-o net.onnx --format c", "contradicts"),
        ("-o net.c --format tflite", "onnx"),
        ("-o net.c --name my-net", "try 'my_net'"),
        ("-o net.c --name few", "try 'model_few'"),
        ('-o a"b.c', "#include"),
        ("-o model.safetensors --format onnx --overwrite", "fewfit's own"),
    ],
)
def test_wrong_calls(fewfit, case, tmp_path, flags, words):
    assert words in fewfit("export", case.run, *flags.split(), cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_only_overwrite_replaces(fewfit, case, tmp_path):
    (tmp_path / "m.h").write_text("mine")
    assert "m.h exists" in fewfit("export", case.run, "-o", tmp_path / "m.c", status=1).stderr
    assert contents(tmp_path) == {"m.h": b"mine"}
    export(fewfit, case.run, tmp_path / "m.c", "--overwrite")
    first = contents(tmp_path)
    export(fewfit, case.run, tmp_path / "m.c", "--overwrite")
    assert contents(tmp_path) == first != {"m.h": b"mine"}


def test_the_model_is_never_replaced(fewfit, case, tmp_path):
    model = tmp_path / "saved"
    model.write_bytes((case.run / "model.safetensors").read_bytes())
    done = fewfit("export", model, "-o", model, "--format", "onnx", "--overwrite", status=1)
    assert "the model itself" in done.stderr


def test_a_full_disk_keeps_the_old_files(fewfit, case, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    export(fewfit, case.run, tmp_path / "m.c", "--name", "old")
    before = contents(tmp_path)
    fewfit("export", case.run, "-o", tmp_path / "m.c", "--overwrite", status=1, preexec_fn=limit)
    assert contents(tmp_path) == before


def test_samples_are_the_users_only_on_request(fewfit, case, tmp_path):
    def samples(*flags):
        export(fewfit, case.run, tmp_path / "m.onnx", "--overwrite", *flags)
        inputs = json.loads((tmp_path / "m_samples.json").read_text())["inputs"]
        return np.array(inputs["numbers"], np.float32)

    train = case.data.with_name("train.npz")
    values = np.load(train)["X"]
    assert not np.isin(samples(), values).any()
    assert (samples("--samples", train) == values[:3]).all()


def test_stored_training_rows_are_named(fewfit, tmp_path_factory, case, tmp_path):
    kernel = make("kernel", fewfit, tmp_path_factory)
    assert "training rows" in fewfit("export", kernel.run, "-o", tmp_path / "k.onnx").stderr
    assert "training rows" not in fewfit("export", case.run, "-o", tmp_path / "m.onnx").stderr


def test_onnx_refuses_ngrams_by_name(fewfit, tmp_path_factory, tmp_path):
    run = make("default-text", fewfit, tmp_path_factory).run
    done = fewfit("export", run, "-o", tmp_path / "new" / "m.onnx", status=1)
    assert "n-grams" in done.stderr and "--format c" in done.stderr
    assert not list(tmp_path.iterdir())
