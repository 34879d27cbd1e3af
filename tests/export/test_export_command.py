"""Where an export goes, and what it refuses."""

import json
import resource
import signal

import numpy as np
import pytest
from export_cases import export, make
from PIL import Image
from support.backbones import stripes, write_images, write_resnet, write_safetensors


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


@pytest.mark.parametrize("name", ["every-layer", "forest"])
def test_one_model_gives_one_file(fewfit, tmp_path_factory, tmp_path, name):
    run = make(name, fewfit, tmp_path_factory).run
    for threads in ("1", "2"):
        export(fewfit, run, tmp_path / threads / "m.onnx", "--threads", threads)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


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


def write_bert(folder, width=16):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad"]
    sizes = {"hidden_size": width, "intermediate_size": width, "max_position_embeddings": 16}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": len(words)}
    tables = {"word": len(words), "position": 16, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, width) for name, n in tables.items()}
    dense = ["attention.self.query", "attention.self.key", "attention.self.value"]
    dense += ["attention.output.dense", "intermediate.dense", "output.dense"]
    own = [*dense, "attention.output.LayerNorm", "output.LayerNorm"]
    for name in ["embeddings.LayerNorm", *(f"encoder.layer.0.{name}" for name in own)]:
        shapes[f"{name}.weight"] = (width,) if "Norm" in name else (width, width)
        shapes[f"{name}.bias"] = (width,)
    random = np.random.default_rng(0)
    folder.mkdir()
    tensors = {name: random.random(shape, np.float32) - 0.5 for name, shape in shapes.items()}
    write_safetensors(folder / "model.safetensors", tensors)
    config = {"model_type": "bert", "hidden_act": "gelu", "type_vocab_size": 2, **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(words) + "\n")
    return folder


def test_a_transformer_is_refused_by_name(fewfit, tmp_path):
    lines = [f"{'good ' * (n % 2) or 'bad '}{'! ' * n}\t{n % 2}\n" for n in range(8)]
    (tmp_path / "texts.tsv").write_text("text\tlabel\n" + "".join(lines))
    flags = ["--backbone", write_bert(tmp_path / "tiny-bert"), "--text", "text", "--folds", 0]
    fewfit("train", tmp_path / "texts.tsv", "-o", tmp_path / "run", "--no-report", *flags)
    for name in ("m.onnx", "m.c"):
        done = fewfit("export", tmp_path / "run", "-o", tmp_path / "out" / name, status=1)
        assert "tiny-bert, is a transformer" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "words", "prepare"),
    [
        (
            ["--recipe", "plain-image", "--image-size", 25, "--steps", 1],
            "25 wide and 20 high",
            lambda image: image.resize((25, 20), Image.BILINEAR),
        ),
        (
            ["--backbone", "resnet"],
            "whole frame to 32 x 32, as Pillow's BICUBIC",
            lambda image: image.resize((32, 32), Image.BICUBIC),
        ),
        (
            ["--backbone", "resnet", "--centre-crop"],
            "shorter side to 36, as Pillow's BICUBIC does, and cut out the central 32 x 32",
            lambda image: image.resize((45, 36), Image.BICUBIC).crop((6, 2, 38, 34)),
        ),
    ],
)
def test_the_stated_resizing_is_fewfits(fewfit, tmp_path, flags, words, prepare):
    pixels, labels = stripes(6)
    write_images(tmp_path / "data", pixels, labels)
    write_resnet(tmp_path / "resnet")
    fewfit("train", "data", "-o", "run", "--folds", 0, "--no-report", *flags, cwd=tmp_path)
    first = tmp_path / "data" / "0" / "0.png"
    about = export(fewfit, tmp_path / "run", tmp_path / "m.onnx", "--samples", first)
    assert words in " ".join(about["preprocessing"])
    seen = json.loads((tmp_path / "m_samples.json").read_text())["inputs"]["image"][0]
    assert np.abs(np.array(seen) - np.array(prepare(Image.open(first)))).max() <= 1
