"""Times the frozen transformers beside PyTorch and ONNX Runtime, taking turns in one run.

transformer_speed.py steady|files images|texts [--threads N] [--count N] [--device NAME]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import transformer_peers as peers
from huggingface_hub import hf_hub_download, snapshot_download

ROOT = Path(__file__).resolve().parents[1]
MODELS = {"images": "facebook/dinov2-small", "texts": "sentence-transformers/all-MiniLM-L6-v2"}
Timer = Callable[[], float]


def onnx_file(args: argparse.Namespace, folder: Path) -> Path:
    if args.kind == "texts":
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    file = Path(args.build / "dinov2-small.onnx")
    if not file.exists():
        import torch
        from transformers import AutoModel

        torch.onnx.export(
            AutoModel.from_pretrained(folder),
            (torch.zeros(peers.IMAGE_BATCH, 3, 224, 224),),
            file,
            input_names=["pixel_values"],
            output_names=["last_hidden_state"],
            dynamo=False,
        )
    return file


def photographs(args: argparse.Namespace) -> list[Path]:
    found = sorted((args.data / "folders/hymenoptera/val").rglob("*.jpg"))
    return found[: args.count // peers.IMAGE_BATCH * peers.IMAGE_BATCH]


def sentences(args: argparse.Namespace) -> list[str]:
    lines = (args.data / "text/stsa.binary.test").read_text(encoding="utf-8").splitlines()
    return [line.split(" ", 1)[1] for line in lines[: args.count]]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*words: object) -> str:
    command = [str(word) for word in words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def steady(args: argparse.Namespace, folder: Path, scratch: Path) -> dict[str, Timer]:
    """From pixels or texts in memory to features, with the models loaded."""
    file = scratch / "input"
    work: Callable[[peers.Network], peers.Array]
    if args.kind == "images":
        images = np.stack([peers.read_image(path) for path in photographs(args)])
        images.tofile(file)
        work = partial(peers.image_features, images=images)
    else:
        texts = sentences(args)
        file.write_text("".join(text + "\0" for text in texts), encoding="utf-8")
        work = partial(peers.text_features, tokeniser=peers.open_tokeniser(folder), texts=texts)
    networks = {
        "PyTorch": peers.torch_network(folder, args.threads),
        "ONNX Runtime": peers.onnx_network(onnx_file(args, folder), args.threads),
    }
    tool = args.build / "tests/run_transformer"
    words = [folder, file, "0", "0", "threads", str(args.threads), "device", args.device]
    ours = np.loadtxt(run(tool, "features", *words).splitlines(), ndmin=2)
    for name, network in networks.items():
        theirs = work(network)
        errors = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
        print(f"worst relative difference from {name}: {errors.max():.1e}")
    pipe, command = subprocess.PIPE, [str(word) for word in (tool, "time", *words)]
    server = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0)

    def ask() -> float:
        assert server.stdin and server.stdout
        server.stdin.write(b"\n")
        return float(server.stdout.readline())

    ask()
    return {"fewfit": ask} | {n: partial(timed, partial(work, x)) for n, x in networks.items()}


def files(args: argparse.Namespace, folder: Path, scratch: Path) -> dict[str, Timer]:
    """A fresh process reads the model and the samples, and prints its predictions."""
    train, data = scratch / "train", scratch / "data"
    if args.kind == "images":
        data.mkdir()
        for i, path in enumerate(photographs(args)):
            shutil.copy(path, data)
            if i < 8:
                (train / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, train / "ab"[i % 2])
    else:
        texts = sentences(args)
        train, data = train.with_suffix(".tsv"), data.with_suffix(".txt")
        rows = [f"{'ab'[i % 2]}\t{text}" for i, text in enumerate(texts[:40])]
        train.write_text("\n".join(["label\ttext", *rows]), encoding="utf-8")
        data.write_text("\n".join(texts), encoding="utf-8")
    fewfit, model = args.build / "fewfit", scratch / "run"
    run(fewfit, "train", train, "--backbone", folder, "--effort", "quick", "-o", model)
    ours = [fewfit, "predict", model, data, "--threads", args.threads, "--device", args.device]
    rest = [args.threads, folder, onnx_file(args, folder), data]
    commands = {
        "fewfit": ours,
        "PyTorch": [sys.executable, peers.__file__, "torch", *rest],
        "ONNX Runtime": [sys.executable, peers.__file__, "onnx", *rest],
    }
    return {name: partial(timed, partial(run, *words)) for name, words in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["steady", "files"])
    parser.add_argument("kind", choices=list(MODELS))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--count", type=int, help="samples; 8 images or 400 texts by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    args = parser.parse_args()
    args.count = args.count or {"images": 8, "texts": 400}[args.kind]
    folder = Path(snapshot_download(MODELS[args.kind], allow_patterns=["*.json", "*.safetensors"]))
    with tempfile.TemporaryDirectory() as scratch:
        timers = {"steady": steady, "files": files}[args.mode](args, folder, Path(scratch))
        rounds = [{name: timer() for name, timer in timers.items()} for _ in range(args.rounds)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in timers}
    for name, seconds in medians.items():
        each, ratio = 1000 * seconds / args.count, seconds / medians["fewfit"]
        print(f"{name:13}{seconds:7.3f} s{each:8.2f} ms a sample{ratio:6.2f} x fewfit's time")


if __name__ == "__main__":
    main()
