"""Calibration, coverage and novelty on fresh data, as Markdown tables. It can be restarted.

python bench/trust.py calibration|novelty RESULTS [--tasks A,B] [--draws N] [--develop]

--develop scores on training images outside the draw in place of the test sets, and uses other
splits of the tables and texts. --draws is for images; the others always have their own number.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import trust_data
import trust_scores
from sklearn.metrics import roc_auc_score
from tables import FEWFIT
from trust_data import Task, labels_of, save

Result = dict[str, Any]


def fewfit(*args: Any) -> Any:
    command = [str(word) for word in (FEWFIT, *args, "--threads", 1, "--json")]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def train(samples: Any, run: Path, *flags: Any) -> Any:
    label = [] if isinstance(samples, tuple) else ["--label", "label"]
    return fewfit("train", save(samples, run), "-o", run, "--no-report", *label, *flags)


def predict(run: Path, samples: Any) -> Any:
    return fewfit("predict", run, save(samples, run.parent / "asked"))["predictions"]


def share(rows: Any, status: str) -> float:
    return float(np.mean([row["status"] == status for row in rows]))


def calibration(task: Task, folder: Path) -> Result:
    trained = train(task.train, folder / "run")
    rows, truths = predict(folder / "run", task.fresh), labels_of(task.fresh)
    wrong = [row["label"] != truth for row, truth in zip(rows, truths, strict=True)]
    chances = np.array([row["probabilities"] for row in rows])
    even = trained["cv"]["noise"] / chances.shape[1]
    raw = (chances - even).clip(0) ** trained["cv"]["temperature"]
    return {
        "cv_error": trained["cv_error"],
        "Error": np.mean(wrong),
        "Coverage": np.mean([t in row["set"] for row, t in zip(rows, truths, strict=True)]),
        "Unsure": share(rows, "unsure"),
        "False alarms": share(rows, "unfamiliar"),
        "wrong": wrong,
        "ECE": chances.max(1).tolist(),
        "ECE before": (raw.max(1) / raw.sum(1)).tolist(),
        "Strangers caught": {
            name: share(predict(folder / "run", samples), "unfamiliar")
            for name, samples in task.strangers.items()
        },
    }


def calibration_error(confidence: Any, wrong: Any) -> float:
    gaps = (np.array(confidence) - 1 + np.array(wrong))[np.argsort(confidence)]
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, 10)) / len(gaps))


def novelty(task: Task, folder: Path) -> Result:
    def represent(run: Path, samples: Any) -> Any:
        data, saved = save(samples, folder / "asked"), folder / "z.npy"
        fewfit("inspect", run, data, "--representations", saved, "--overwrite")
        return np.load(saved).astype(float)

    result: Result = {}
    y = np.unique(labels_of(task.train), return_inverse=True)[1]
    is_text = "text" in getattr(task.train, "columns", ())
    kind = "text" if is_text else "image" if isinstance(task.train, tuple) else "table"
    for number, strength in enumerate([0] if is_text else [0, 0.1]):
        run = folder / f"run{number}"
        train(task.train, run, "--recipe", f"plain-{kind}", "--fc-reg", strength)
        known, familiar = represent(run, task.train), represent(run, task.fresh)
        for name, samples in task.strangers.items():
            z = np.concatenate([familiar, represent(run, samples)])
            scores = trust_scores.of_representations(run, known, y, z, is_text)
            first = len(known) if isinstance(samples, tuple) else 0
            if first:
                scores["With thumbnail"] = trust_scores.with_thumbnails(
                    scores["Mahalanobis"], task.train[0], y, [*task.fresh[0], *samples[0]], first
                )
            strange = np.arange(first, len(z)) >= len(familiar)
            result[name + (", FC_Reg" if strength else "")] = {
                title: roc_auc_score(strange, score[first:]) for title, score in scores.items()
            }
    return result


def mean_of(results: list[Result]) -> Result:
    return {
        key: mean_of([r[key] for r in results])
        if isinstance(value, dict)
        else np.mean([r[key] for r in results])
        for key, value in results[0].items()
        if not isinstance(value, list)
    }


def summarise(study: str, name: str, results: list[Result]) -> dict[str, Result]:
    means = mean_of(results)
    if study == "novelty":
        return {f"{name}: {strangers}": row for strangers, row in means.items()}
    for key in ("ECE before", "ECE") if study == "calibration" else ():
        if name in trust_data.DRAWS:
            means[key] = np.mean([calibration_error(r[key], r["wrong"]) for r in results])
        else:
            pooled = ([value for r in results for value in r[k]] for k in (key, "wrong"))
            means[key] = calibration_error(*pooled)
    return {f"{name} ({len(results)})": means}


def cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {cell(inner)}" for name, inner in value.items())
    return "" if value is None else f"{100 * value:.1f}"


STUDIES: dict[str, tuple[Callable[[Task, Path], Result], str, int]] = {
    "calibration": (calibration, "mnist,cifar10,titanic,red-wine,sst2,trec,sms", 20),
    "novelty": (novelty, "mnist,mnist-6,cifar10,red-wine,penguins-2,sst2,trec", 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("results", type=Path)
    parser.add_argument("--tasks")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--develop", action="store_true")
    args = parser.parse_args()
    measure, tasks, splits = STUDIES[args.study]
    args.results.mkdir(parents=True, exist_ok=True)
    rows: dict[str, Result] = {}
    for name in (args.tasks or tasks).split(","):
        results = []
        for number in range(args.draws if name.split("-")[0] in trust_data.DRAWS else splits):
            path = args.results / f"{args.study}-{name}-{number}{'-dev' * args.develop}.json"
            if not path.exists():
                with tempfile.TemporaryDirectory() as folder:
                    result = measure(trust_data.task(name, number, args.develop), Path(folder))
                path.with_suffix(".partial").write_text(json.dumps(result))
                path.with_suffix(".partial").rename(path)
            results.append(json.loads(path.read_text()))
        rows |= summarise(args.study, name, results)
    columns = list(dict.fromkeys(key for row in rows.values() for key in row))
    print("| Task |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(cell(row.get(key)) for key in columns), "|")


if __name__ == "__main__":
    main()
