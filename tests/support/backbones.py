"""Tiny backbones with random weights, and their features. PYTEST_DONT_REWRITE"""

import json

import numpy as np
import pytest
from PIL import Image

TYPES = {"float32": "F32", "float16": "F16", "int64": "I64"}


def write_safetensors(path, tensors):
    header, offset = {}, 0
    for name, value in tensors.items():
        ends = [offset, offset + value.nbytes]
        header[name] = {
            "dtype": TYPES[value.dtype.name],
            "shape": value.shape,
            "data_offsets": ends,
        }
        offset = ends[1]
    text = json.dumps(header).encode()
    body = b"".join(value.tobytes() for value in tensors.values())
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)


def resnet_tensors(seed=0, widths=(8, 16, 16, 32)):
    rng = np.random.default_rng(seed)
    tensors = {}

    def unit(conv, norm, outs, ins, size):
        spread = np.sqrt(2 / (ins * size * size))
        tensors[f"{conv}.weight"] = rng.normal(0, spread, (outs, ins, size, size)).astype("f4")
        for part, middle in [("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)]:
            tensors[f"{norm}.{part}"] = (middle + rng.uniform(-0.2, 0.2, outs)).astype("f4")
        tensors[f"{norm}.num_batches_tracked"] = np.array(1)

    unit("conv1", "bn1", widths[0], 3, 7)
    for stage, (ins, outs) in enumerate(zip((widths[0], *widths), widths, strict=False), 1):
        block = f"layer{stage}.0"
        unit(f"{block}.conv1", f"{block}.bn1", outs, ins, 3)
        unit(f"{block}.conv2", f"{block}.bn2", outs, outs, 3)
        if stage > 1:
            unit(f"{block}.downsample.0", f"{block}.downsample.1", outs, ins, 1)
    return tensors


def write_resnet(folder, seed=0, side=32, **config):
    """Writes a ResNet as timm would publish it, for images of `side` pixels."""
    about = {"input_size": [3, side, side], "interpolation": "bicubic", "crop_pct": 0.875}
    about |= {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    folder.mkdir(parents=True, exist_ok=True)
    config = {"architecture": "resnet18", "pretrained_cfg": about} | config
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "README.md").write_text("---\ntags:\n- timm\nlicense: apache-2.0\n---\n# A model\n")
    write_safetensors(folder / "model.safetensors", resnet_tensors(seed))
    return folder


def stripes(count, shape=(40, 50), seed=0):
    """Noisy colour images with stripes across, for class 0, or down, for class 1."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    waves = np.sin(np.indices(shape)[labels] * 0.7 + rng.uniform(0, 6, (count, 1, 1)))
    images = 128 + 80 * waves[..., None] + rng.normal(0, 15, (count, *shape, 3))
    return images.clip(0, 255).astype(np.uint8), labels


def write_images(folder, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / str(label) / f"{index}.png")
    return folder


@pytest.fixture
def features(tool, tmp_path_factory):
    """Returns the samples' ids, and what a backbone makes of them."""
    dump = tmp_path_factory.mktemp("features") / "values"

    def run(data, backbone, *settings):
        done = tool("backbone_features", data, dump, f"backbone={backbone}", *settings)
        ids = [name for name, _ in json.loads(done.stdout)]
        return ids, np.fromfile(dump, "f4").reshape(len(ids), -1)

    return run
