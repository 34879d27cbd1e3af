"""Features, from files on, against timm, transformers and Pillow."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from support.backbones import features, stripes, write_images  # noqa: F401

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
pytestmark = pytest.mark.slow


def worst_error(ours, theirs):
    theirs = theirs.detach().numpy()
    return (np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)).max()


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Colour and grey images of several sizes, smaller and larger than any backbone's."""
    shapes = [(301, 260), (233, 400), (224, 224), (30, 45), (500, 121)]
    images = [stripes(1, shape, seed)[0][0] for seed, shape in enumerate(shapes)]
    images[1] = images[1][..., 0]
    return write_images(tmp_path_factory.mktemp("photos"), images, [0, 1, 0, 1, 0])


def through_timm(model, paths, crop):
    config = timm.data.resolve_model_data_config(model)
    if not crop:
        config |= {"crop_pct": 1, "crop_mode": "squash"}
    transform = timm.data.create_transform(**config)
    batch = torch.stack([transform(Image.open(path).convert("RGB")) for path in paths])
    return model.eval().forward_head(model.forward_features(batch), pre_logits=True)


@pytest.mark.parametrize("crop", [False, True])
@pytest.mark.parametrize(
    "name, precision", [("resnet18.tv_in1k", "float16"), ("resnet50.a1_in1k", "bfloat16")]
)
def test_random_resnets(features, photos, tmp_path, name, precision, crop):  # noqa: F811
    torch.manual_seed(0)
    small = {"layers": [1, 2, 1, 1], "channels": [8, 16, 24, 32]}
    model = timm.create_model(name, zero_init_last=False, **small)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                tensor.data += torch.empty_like(tensor).uniform_(-0.3, 0.3)
    model.to(getattr(torch, precision))
    timm.models._hub.save_for_hf(model, tmp_path, model_args=small, safe_serialization=True)
    ids, ours = features(photos, tmp_path, f"centre-crop={crop}")
    assert worst_error(ours, through_timm(model.float(), [photos / i for i in ids], crop)) < 1e-3


@pytest.mark.parametrize("crop", [False, True])
def test_published_resnet_on_photographs(features, shared, tmp_path, crop):  # noqa: F811
    for kind in ("ants", "bees"):
        (tmp_path / kind).mkdir()
        for path in sorted((shared / "data/folders/hymenoptera/train" / kind).glob("2*.jpg"))[:3]:
            (tmp_path / kind / path.name).symlink_to(path)
    ids, ours = features(tmp_path, "timm/resnet18.a1_in1k", f"centre-crop={crop}")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    error = worst_error(ours, through_timm(model, [tmp_path / i for i in ids], crop))
    print(f"relative error {error:.1e}")
    assert len(ids) == 6 and error < 1e-3


def test_small_arrays_are_enlarged_like_files(features, tmp_path):  # noqa: F811
    images, labels = stripes(4, (32, 32))
    np.savez(tmp_path / "tiny.npz", X=images, y=labels)
    write_images(tmp_path / "files", images, labels)
    model = timm.create_model("resnet18", layers=[1] * 4, channels=[8] * 4, zero_init_last=False)
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    paths = [tmp_path / "files" / str(label) / f"{i}.png" for i, label in enumerate(labels)]
    for crop in (False, True):
        _, ours = features(tmp_path / "tiny.npz", tmp_path, f"centre-crop={crop}")
        assert worst_error(ours, through_timm(model, paths, crop)) < 1e-3


def test_dinov2_gets_its_published_preprocessing(features, photos, tmp_path):  # noqa: F811
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, initializer_range=0.2
    )
    model = transformers.Dinov2Model(config).eval()
    model.save_pretrained(tmp_path)
    about = {"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224}}
    about |= {"do_center_crop": True, "resample": 3}
    about |= {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(about))
    ids, ours = features(photos, tmp_path, "centre-crop")
    images = [Image.open(photos / i).convert("RGB") for i in ids]
    tokens = model(**transformers.BitImageProcessor(**about)(images, return_tensors="pt"))[0]
    assert worst_error(ours, torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)) < 1e-3


def test_a_text_model_stands_alone(fewfit, features, tmp_path):  # noqa: F811
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "cafe", "very"]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    model = transformers.BertModel(
        transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    )
    model.eval().save_pretrained(tmp_path / "bert")
    (tmp_path / "bert/vocab.txt").write_text("\n".join(words) + "\n")
    rows = [(f"{'very ' * (i // 2)}{words[5 + i % 2]} Café", words[5 + i % 2]) for i in range(12)]
    data = tmp_path / "texts.csv"
    data.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows), "utf-8")
    _, ours = features(data, tmp_path / "bert", "text=text")
    assert worst_error(ours[3:4], model(torch.tensor([[2, 8, 6, 7, 3]]))[0].mean(1)) < 1e-3
    fewfit("train", data, "--text", "text", "--backbone", tmp_path / "bert", "-o", tmp_path / "run")
    shutil.rmtree(tmp_path / "bert")
    answers = json.loads(fewfit("predict", tmp_path / "run", data, "--json").stdout)["predictions"]
    assert [answer["label"] for answer in answers] == [label for _, label in rows]
