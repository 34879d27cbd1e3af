"""The frozen transformers in PyTorch and ONNX Runtime, as their users would run them.

Run as a program, it goes from files to predictions with a linear head:

    transformer_peers.py torch|onnx THREADS MODEL_FOLDER ONNX_FILE IMAGE_FOLDER|TEXT_FILE

Each library is imported only where it is needed, since its start-up is part of the time.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Network = Callable[[dict[str, Array]], Array]  # From named inputs to the last hidden state.
TEXT_BATCH, IMAGE_BATCH, MAX_TOKENS = 16, 2, 256
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def torch_network(folder: Path, threads: int) -> Network:
    import torch
    from transformers import AutoModel

    torch.set_num_threads(threads)
    model = AutoModel.from_pretrained(folder)

    def run(inputs: dict[str, Array]) -> Array:
        with torch.inference_mode():
            output = model(**{name: torch.from_numpy(x) for name, x in inputs.items()})
        return np.asarray(output.last_hidden_state.numpy())

    return run


def onnx_network(file: Path, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin within a call, but not while the next program is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    runtime = onnxruntime.InferenceSession(file, options)
    return lambda inputs: np.asarray(runtime.run(["last_hidden_state"], inputs)[0])


def read_image(path: Path) -> Array:
    """DINOv2's published preprocessing, channels last."""
    from PIL import Image

    image = Image.open(path).convert("RGB")
    width, height = (side * 256 // min(image.size) for side in image.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    pixels = np.asarray(image.crop((left, top, left + 224, top + 224)), np.float32)
    return np.asarray((pixels / 255 - MEAN) / DEVIATION)


def image_features(network: Network, images: Array) -> Array:
    parts = []
    for first in range(0, len(images), IMAGE_BATCH):
        batch = np.ascontiguousarray(images[first : first + IMAGE_BATCH].transpose(0, 3, 1, 2))
        tokens = network({"pixel_values": batch})
        parts.append(np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)]))
    return np.vstack(parts)


def open_tokeniser(folder: Path) -> Any:
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokeniser.no_padding()
    tokeniser.enable_truncation(MAX_TOKENS)
    return tokeniser


def text_features(network: Network, tokeniser: Any, texts: list[str]) -> Array:
    """Texts are batched in order of their token counts, which leaves almost no padding."""
    tokens = [encoding.ids for encoding in tokeniser.encode_batch_fast(texts)]
    order = np.argsort([len(ids) for ids in tokens])
    parts = []
    for first in range(0, len(order), TEXT_BATCH):
        batch = [tokens[i] for i in order[first : first + TEXT_BATCH]]
        ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
        mask = np.arange(ids.shape[1]) < np.array([len(row) for row in batch])[:, None]
        inputs = {"input_ids": ids, "attention_mask": mask.astype(int), "token_type_ids": 0 * ids}
        parts.append((network(inputs) * mask[:, :, None]).sum(axis=1))
    sums = np.vstack(parts)[np.argsort(order)]
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    peer, threads = sys.argv[1], int(sys.argv[2])
    folder, onnx_file, data = map(Path, sys.argv[3:])
    network = (
        torch_network(folder, threads) if peer == "torch" else onnx_network(onnx_file, threads)
    )
    if data.is_dir():
        with ThreadPoolExecutor(threads) as pool:
            images = np.stack(list(pool.map(read_image, sorted(data.rglob("*.jpg")))))
        features = image_features(network, images)
    else:
        texts = data.read_text(encoding="utf-8").splitlines()
        features = text_features(network, open_tokeniser(folder), texts)
    print(*(features @ np.ones(features.shape[1]) > 0).astype(int), sep="\n")


if __name__ == "__main__":
    main()
