"""A run's exports on real samples: their largest gap from fewfit's probabilities, and their speed.

python bench/exports.py RUN DATA [--cflags='-O3 -march=native'] [--limit N]

DATA is a table, a folder of JPEGs, or a .npy file of images in the form that the model takes.
"""

import argparse
import ctypes
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
FEWFIT = Path(os.environ.get("FEWFIT_BUILD", ROOT / "build")) / "fewfit"
Inputs = dict[str, Any]
Predict = Callable[[Inputs], tuple[Any, int]]


def fewfit(*words: object) -> Any:
    command = [str(word) for word in (FEWFIT, *words, "--json", "--threads", 1)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def read(data: Path, about: Any, limit: int, folder: Path) -> tuple[Inputs, Path]:
    """Returns the caller's inputs, and a file of the same samples for fewfit."""
    if data.suffix == ".npy":
        return {"image": np.load(data)[:limit]}, data
    if data.is_dir():
        height, width, channels = about["inputs"][0]["shape"]
        paths = sorted(data.rglob("*.jpg"))
        opened = [Image.open(path) for path in paths[:: max(len(paths) // limit, 1)][:limit]]
        mode = "RGB" if channels == 3 else "L"
        pixels = np.stack([im.convert(mode).resize((width, height), 2) for im in opened])
        np.save(folder / "images.npy", pixels)
        return {"image": pixels.reshape(-1, height, width, channels)}, folder / "images.npy"
    cells = pd.read_csv(data, sep=None, engine="python", dtype=str, nrows=limit)
    inputs = {}
    for entry in about["inputs"]:
        own = cells[entry["columns"]]
        numeric = entry["name"] == "numbers"
        inputs[entry["name"]] = own.to_numpy("f4") if numeric else own.fillna("").to_numpy(object)
    return inputs, data


def from_onnx(run: Path, folder: Path) -> Predict:
    fewfit("export", run, "-o", folder / "m.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "m.onnx", options)

    def predict(inputs: Inputs) -> tuple[Any, int]:
        probabilities, status = session.run(["probabilities", "status"], inputs)
        return probabilities[0], status[0]

    return predict


def from_c(about: Any, cflags: str, folder: Path) -> Predict:
    command = ["cc", *shlex.split(cflags), "-shared", "-fPIC", "m.c", "-o", "m.so"]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True)
    print(f"compiled in {time.perf_counter() - start:.1f} s")
    function = ctypes.CDLL(str(folder / "m.so")).m_predict
    work = np.empty(about["work_bytes"], np.uint8)
    classes = len(about["classes"])
    fields = [("p", "f4", classes), ("set", "?", classes), ("label", "i4"), ("status", "i4")]

    def predict(inputs: Inputs) -> tuple[Any, int]:
        arguments = [
            (ctypes.c_char_p * rows.size)(*(cell.encode() for cell in rows.flat))
            if rows.dtype == object
            else np.ascontiguousarray(rows).ctypes
            for rows in inputs.values()
        ]
        result = np.zeros(1, np.dtype(fields, align=True))
        function(*arguments, work.ctypes, result.ctypes)
        return result["p"][0], result["status"][0]

    return predict


def measure(name: str, predict: Predict, inputs: Inputs, want: list[Any], about: Any) -> None:
    gap, others, seconds = 0.0, 0, []
    for i, row in enumerate(want):
        start = time.process_time()
        probabilities, status = predict({key: rows[i : i + 1] for key, rows in inputs.items()})
        seconds.append(time.process_time() - start)
        gap = max(gap, np.abs(probabilities - row["probabilities"]).max())
        others += about["statuses"][status] != row["status"]
    each = 1000 * statistics.median(seconds)
    print(f"{name}: gap {gap:.1e}, {others} of {len(want)} statuses differ, {each:.3g} ms a sample")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cflags", action="append")
    parser.add_argument("--limit", type=int, default=1000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        about = fewfit("export", given.run, "-o", folder / "m.c")
        print(f"{about['work_bytes']} bytes of work, {about['constant_bytes']} of constants")
        inputs, data = read(given.data, about, given.limit, folder)
        want = fewfit("predict", given.run, data)["predictions"][: given.limit]
        measure("ONNX Runtime", from_onnx(given.run, folder), inputs, want, about)
        for number, cflags in enumerate(given.cflags or ["-O2"]):
            own = folder / str(number)
            fewfit("export", given.run, "-o", own / "m.c")
            measure(f"C {cflags}", from_c(about, cflags, own), inputs, want, about)


if __name__ == "__main__":
    main()
