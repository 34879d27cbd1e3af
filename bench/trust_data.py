"""trust.py's tasks. Samples are a frame with a column `label`, or (images, labels)."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tables import DATA, SHARED

FASHION = Path("/usr/share/datasets/fashion-mnist")
DRAWS = {"mnist": "mnist-250", "cifar10": "cifar10-500"}
STRANGERS = {"mnist": "fashion", "cifar10": "svhn"}
TEXTS = "sst2", "trec", "yelp", "sms"
FRESH_IMAGES, TEXTS_EACH = 4000, 500
Images = tuple[Any, Any]


@dataclass
class Task:
    train: Any
    fresh: Any
    strangers: dict[str, Any]


def images(name: str, part: str) -> Images:
    if name == "svhn":
        arrays = np.load(DATA / f"svhn/{part}.npz")
        return arrays["X"], arrays["y"]
    if name == "cifar10":
        files = sorted((DATA / name).glob("data_batch_*" if part == "train" else "test_batch*"))
        rows = np.concatenate([np.fromfile(f, np.uint8) for f in files]).reshape(-1, 3073)
        return rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, 0]
    stem = (FASHION if name == "fashion" else DATA / name) / (
        "train" if part == "train" else "t10k"
    )
    x, y = (
        np.frombuffer(gzip.decompress(Path(f"{stem}-{kind}-ubyte.gz").read_bytes()), np.uint8)
        for kind in ("images-idx3", "labels-idx1")
    )
    return x[16:].reshape(-1, 28, 28), y[8:]


def pick(samples: Any, rows: Any) -> Any:
    if isinstance(samples, tuple):
        return samples[0][rows], samples[1][rows]
    return samples.iloc[rows]


def labels_of(samples: Any) -> Any:
    return np.array(samples[1] if isinstance(samples, tuple) else samples.label, dtype=str)


def draw(name: str, number: int) -> Any:
    return np.loadtxt(DATA / f"draws/{DRAWS[name]}/{number}.txt", dtype=int)


def fresh(name: str, number: int, develop: bool) -> Images:
    """Test images; or, for development, training images from outside the draw."""
    samples = images(name, "train" if develop else "test")
    rows = np.random.default_rng(0).permutation(len(samples[1]))
    if develop and name in DRAWS:
        rows = rows[~np.isin(rows, draw(name, number))]
    return pick(samples, rows[:FRESH_IMAGES])


def table_task(name: str, random: Any) -> Task:
    rows = SHARED[name]().sample(frac=1, random_state=random)
    train, rest = rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]
    measured = [c for c in rest.select_dtypes("number") if rest[c].nunique() > 10]
    mistaken = np.arange(len(measured)) == random.integers(len(measured), size=(len(rest), 1))
    tenfold = rest.copy()
    tenfold[measured] = rest[measured] * np.where(mistaken, 10, 1)
    return Task(train, rest, {"one value x 10": tenfold})


def text_task(name: str, random: Any) -> Task:
    rows = SHARED[name]().drop_duplicates().sample(2 * TEXTS_EACH, random_state=random)
    others = SHARED["trec" if name == "sst2" else "sst2"]().sample(TEXTS_EACH, random_state=random)
    return Task(rows[:TEXTS_EACH], rows[TEXTS_EACH:], {"another corpus": others[rows.columns]})


def task(name: str, number: int, develop: bool) -> Task:
    """A name such as mnist-6 trains on the first six classes, and makes strangers of the rest."""
    base, _, count = name.rpartition("-")
    if count.isdigit():
        whole = task(base, number, develop)
        known = np.unique(labels_of(whole.train))[: int(count)]
        old, new = (np.isin(labels_of(part), known) for part in (whole.train, whole.fresh))
        strangers = {"other classes": pick(whole.fresh, ~new)}
        return Task(pick(whole.train, old), pick(whole.fresh, new), strangers)
    if name in DRAWS:
        strangers = {STRANGERS[name]: fresh(STRANGERS[name], number, develop)}
        train = pick(images(name, "train"), draw(name, number))
        return Task(train, fresh(name, number, develop), strangers)
    random = np.random.default_rng([number, develop])
    return text_task(name, random) if name in TEXTS else table_task(name, random)


def save(samples: Any, stem: Path) -> Path:
    if isinstance(samples, tuple):
        np.savez(stem.with_suffix(".npz"), X=samples[0], y=samples[1])
        return stem.with_suffix(".npz")
    samples.to_csv(stem.with_suffix(".csv"), index=False)
    return stem.with_suffix(".csv")
