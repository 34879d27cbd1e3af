"""Solved models: their numerics against NumPy and SciPy, and what they must get right."""

import csv
import io
import json
import re
import struct

import numpy as np
import pytest
import yaml
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax

RAW = ["--standardise=false", "--folds", 0, "--report=false"]


class Run:
    def __init__(self, fewfit, folder, data, *flags):
        self.fewfit, self.path = fewfit, folder / "run"
        self.model = self.path / "model.safetensors"
        if isinstance(data, tuple):
            np.savez(folder / "train.npz", X=data[0], y=data[1])
            data = folder / "train.npz"
        self.data = data
        done = fewfit("train", data, "-o", self.path, "--overwrite", "--json", *flags)
        self.report = json.loads(done.stdout)
        self.chosen = {choice["what"]: choice["chosen"] for choice in self.report["choices"]}
        self.file = bytearray(self.model.read_bytes())
        self.start = 8 + struct.unpack("<Q", self.file[:8])[0]
        self.header = json.loads(self.file[8 : self.start])
        self.layers = yaml.safe_load(json.loads(self.header["__metadata__"]["net0"])["network"])

    def tensor(self, layer, slot):
        entry = self.header[f"net0.{layer}.{slot}"]
        at, shape = self.start + entry["data_offsets"][0], entry["shape"]
        return np.frombuffer(self.file, "<f4", np.prod(shape), at).reshape(shape)

    def predict(self, x):
        np.save(self.path.parent / "new.npy", x)
        text = self.fewfit("predict", self.path, self.path.parent / "new.npy").stdout
        return list(csv.DictReader(io.StringIO(text)))

    def error(self, x, y):
        return np.mean(np.array([int(row["label"]) for row in self.predict(x)]) != y)


@pytest.fixture
def solve(fewfit, tmp_path):
    return lambda data, *flags: Run(fewfit, tmp_path, data, *flags)


def rings(count, seed=0, noise_columns=2):
    """Three classes, by the distance from the origin in the first two columns."""
    x = np.random.default_rng(seed).normal(size=(count, 2 + noise_columns)).astype(np.float32)
    return x, np.digitize(np.hypot(x[:, 0], x[:, 1]), [0.9, 1.5])


def similarities(run, layer, x):
    softness = run.layers[layer - 1]["kernel"]["softness"]
    scaled = x * run.tensor(layer, "gain").astype(float) + run.tensor(layer, "bias")
    q = cdist(scaled, run.tensor(layer, "running"), "sqeuclidean")
    return np.exp(softness - np.sqrt(q + softness**2))


def forest_scores(run, layer, x):
    nodes, votes = run.tensor(layer, "running"), run.tensor(layer, "weights")
    at = np.tile(run.tensor(layer, "bias").astype(int), (len(x), 1))
    while (splits := nodes[at, 0] >= 0).any():
        above = np.take_along_axis(x, nodes[at, 0].astype(int), 1) > nodes[at, 1]
        at = np.where(splits, nodes[at, 2].astype(int) + above, at)
    floor = run.layers[layer - 1]["forest"]["floor"]
    return np.log(floor + votes[nodes[at, 2].astype(int)].mean(axis=1))


@pytest.mark.parametrize(("count", "width", "power"), [(120, 8, 0), (40, 90, 0), (200, 180, 2)])
def test_the_linear_expert_minimises_the_loss_with_fc_reg(solve, count, width, power):
    random = np.random.default_rng(1)
    y = np.arange(count) % 3
    x = random.normal(size=(count, width)) + 3
    x[:, :2] = (2 if power else 1) * (x[:, :2] + 2 * np.eye(3)[y, :2])
    x = x.astype(np.float32)
    run = solve(
        (x, y), *RAW, "--solve=linear", "--class-weights=0=3", f"--solve-fc-reg={power > 0}"
    )
    figures = re.findall(r"(?:of|lambda|p) (\d[\d.e+-]*)", run.chosen["logistic regression"])
    strength, p = float(figures[0]), float(figures[1]) if power else 0
    assert (p > 0) == (power > 0)

    z = (x - x.mean(axis=0)).astype(float)
    _, s, vt = np.linalg.svd(z, full_matrices=False)
    s, vt = s[s > 1e-4 * s[0]], vt[s > 1e-4 * s[0]]
    weights = np.where(y == 0, 3, 1) / np.where(y == 0, 3, 1).sum()
    features, targets = np.c_[z @ vt.T, np.ones(count)], np.eye(3)[y]
    ridges = np.r_[strength * s**-p, 0][:, None]

    def objective(flat):
        w = flat.reshape(-1, 3)
        logs = log_softmax(features @ w, axis=1)
        gradient = features.T @ (weights[:, None] * (np.exp(logs) - targets)) + 2 * ridges * w
        return -weights @ (logs * targets).sum(axis=1) + (ridges * w * w).sum(), gradient.ravel()

    best = minimize(objective, np.zeros(3 * len(ridges)), jac=True, method="L-BFGS-B", tol=1e-12)
    want, got = vt.T @ best.x.reshape(-1, 3)[:-1], run.tensor(1, "weights")
    # The blend scales the head, and lambda is reported to two digits.
    assert np.linalg.norm(got / np.linalg.norm(got) - want / np.linalg.norm(want)) < 0.02


@pytest.mark.parametrize(("count", "stored"), [(150, 150), (600, 256)])
def test_the_kernel_is_ridge_regression_on_all_rows_or_on_landmarks(solve, count, stored):
    x, y = rings(count)
    run = solve((x, y), *RAW, "--solve=kernel", "--effort=quick", "--balance")
    ridge = float(re.search(r"ridge ([\d.e-]+)", run.chosen["kernel"])[1])
    landmarks = (run.tensor(1, "running") - run.tensor(1, "bias")) / run.tensor(1, "gain")
    assert len(landmarks) == stored
    k, weights = similarities(run, 1, x), count / 3 / np.bincount(y)[y, None]
    matrix = k.T @ (weights * k) + ridge * similarities(run, 1, landmarks)
    want = np.linalg.lstsq(matrix, k.T @ (weights * (np.eye(3)[y] - 1 / 3)), rcond=1e-13)[0]
    assert np.abs(k @ (run.tensor(1, "weights") - want)).max() < (1e-3 if stored == count else 0.01)


@pytest.mark.parametrize("expert", ["kernel", "forest"])
def test_the_layers_predict_what_their_tensors_say(solve, expert):
    run = solve(rings(120), *RAW, "--solve", expert, "--effort=quick")
    x, _ = rings(150, seed=1)
    if expert == "kernel":
        scores = similarities(run, 1, x) @ run.tensor(1, "weights")
    else:
        scores = forest_scores(run, 1, x)
    want = softmax(np.c_[x, scores] @ run.tensor(2, "weights") + run.tensor(2, "bias"), axis=1)
    got = [[float(row[f"p_{c}"]) for c in range(3)] for row in run.predict(x)]
    assert np.abs(got - want).max() < 1e-4


def test_a_curved_boundary_is_found_among_useless_columns(solve):
    run = solve(rings(250, noise_columns=30), "--folds=0", "--report=false")
    assert run.error(*rings(500, seed=1, noise_columns=30)) < 0.15
    assert "columns weighed" in run.chosen["kernel"]


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_a_faint_peak_is_found_under_wandering_baselines(solve, effort):
    random = np.random.default_rng(0)
    y, t = np.arange(400) % 2, np.linspace(0, 1, 300)
    x = 2 * (random.normal(size=(400, 1)) + random.normal(size=(400, 1)) * t)
    x += 0.05 * y[:, None] * np.exp(-(((t - 0.5) / 0.03) ** 2)) + random.normal(0, 0.01, x.shape)
    x = x.astype(np.float32)
    run = solve((x[:100], y[:100]), "--folds=0", "--report=false", "--effort", effort)
    assert run.error(x[100:], y[100:]) < 0.05


def test_shuffled_labels_score_at_chance_also_in_wide_data(solve):
    errors = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.normal(size=(60, 2000)).astype(np.float32)
        run = solve((x, random.permutation(60) % 2), "--report=false", "--learning-curve=false")
        errors.append(run.report["cv_error"])
    assert 0.4 < np.mean(errors) < 0.65


@pytest.mark.parametrize("flags", [["--take=150"], ["--effort=quick"]])
def test_threads_do_not_change_the_model(solve, flags):
    files = [solve(rings(700), *RAW, *flags, "--threads", threads).file for threads in (1, 3)]
    assert files[0] == files[1]


def test_the_inner_folds_keep_groups_whole(solve, tmp_path):
    random = np.random.default_rng(0)
    groups = np.arange(160) // 4
    x = random.normal(size=(40, 3))[groups] + 0.01 * random.normal(size=(160, 3))
    lines = [f"{a},{b},{c},g{g},{g % 2}\n" for (a, b, c), g in zip(x, groups, strict=True)]
    (tmp_path / "groups.csv").write_text("".join(["a,b,c,slide,label\n", *lines]))
    run = solve(tmp_path / "groups.csv", "--group=slide", "--folds=0", "--effort=quick")
    errors = re.findall(r"([\d.]+)% wrong", json.dumps(run.report["choices"]))
    assert len(errors) == 3
    assert min(map(float, errors)) > 25


def test_equal_rows_are_recalled_only_if_their_labels_agree(solve):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(150, 5)).astype(np.float32), random.integers(0, 3, 150)
    repeated = np.r_[x, x[:40]]
    run = solve((repeated, np.r_[y, y[:40]]), "--effort=quick")
    assert run.error(x, y) < 0.02
    assert run.report["cv_error"] > 0.5
    moved = x + np.float32(0.01) * np.eye(5, dtype=np.float32)[np.arange(150) % 5]
    run = solve((repeated, np.r_[y, y[:40]]), "--effort=quick", *RAW)
    last = len(run.layers)
    assert np.ptp(forest_scores(run, last, moved)) == 0
    assert (forest_scores(run, last, x).argmax(axis=1) == y).all()
    run = solve((repeated, np.r_[y, random.integers(0, 3, 40)]), "--effort=quick", *RAW)
    assert "equal rows" not in run.chosen


@pytest.mark.parametrize("expert", ["linear", "kernel", "forest"])
def test_balance_moves_the_boundary_toward_the_common_class(solve, expert):
    random = np.random.default_rng(0)
    y = (np.arange(300) % 10 == 0).astype(int)
    x = random.normal(size=(300, 2)) + y[:, None]
    rare = random.normal(size=(300, 2)) + 1
    flags = [*RAW, "--solve", expert, "--effort=quick"]
    missed = [solve((x, y), *flags, f"--balance={on}").error(rare, 1) for on in (False, True)]
    assert missed[1] < missed[0] - 0.2


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([[0], [1]], [0, 1]),
        ([[0], [0.1], [1], [2], [2.1]], [0, 0, 1, 2, 2]),
        ([[7, 0], [7, 1], [7, 5], [7, 6]], [0, 0, 1, 1]),
    ],
)
def test_tiny_data_is_learnt(solve, x, y):
    x = np.array(x, dtype=np.float32)
    assert solve((x, y), "--report=false").error(x, np.array(y)) == 0


def test_constant_columns_give_the_commonest_class(solve):
    x = np.ones((30, 3), dtype=np.float32)
    assert solve((x, np.arange(30) % 3 > 0), *RAW).predict(x[:1])[0]["label"] in ("1", "True")


def test_a_blend_is_assessed_like_any_network(solve, fewfit):
    run = solve(rings(300), "--effort=quick", "--certify", "--false-alarm=0.02")
    assert run.layers
    rows = run.predict(np.array([[0.1, 0.2, 0, 0], [0.1, 0.2, 30, -30]]))
    assert [row["status"] == "unfamiliar" for row in rows] == [False, True]
    bounds = json.loads(fewfit("bounds", run.path, run.data, "--json").stdout)
    assert 0 < bounds["certificate"] < 0.5
    inspection = json.loads(fewfit("inspect", run.path, run.data, "--json").stdout)
    assert inspection["width"] == 4 + 3 * len(run.layers)


def test_a_runs_recipe_repeats_it(solve):
    run = solve(rings(60), "--effort=quick", "--report=false")
    assert solve(run.data, "--recipe", run.path / "recipe.yaml").file == run.file


def test_settings_of_the_training_loop_are_never_ignored(fewfit, tmp_path):
    np.savez(tmp_path / "a.npz", **dict(zip("Xy", rings(30), strict=True)))
    train = ["train", tmp_path / "a.npz", "-o", tmp_path / "run", "--folds=0"]
    assert "'lr' is for" in fewfit(*train, "--solve=auto", "--lr=0.3", status=2).stderr
    assert "'steps' is for" in fewfit(*train, "--solve=auto", "--steps=3", status=2).stderr
    layer = "--network=[kernel: {inputs: 4, outputs: 3, rows: 2}]"
    assert "cannot be trained" in fewfit(*train, layer, status=2).stderr
    assert json.loads(fewfit(*train, "--epochs=2", "--json").stdout)["steps"] == 2


@pytest.mark.parametrize(("count", "linear"), [(90, "ridge"), (450, "logistic")])
def test_texts_are_solved_for_a_bare_head(solve, tmp_path, count, linear):
    random = np.random.default_rng(0)
    topics = [["goal", "match", "team"], ["vote", "law", "party"], ["rain", "wind", "cloud"]]
    lines = ["text,label\n"]
    for i in range(count):
        filler = " ".join(f"w{k}" for k in random.integers(0, 200, 6))
        lines.append(f"{filler} {' '.join(random.choice(topics[i % 3], 2))},{i % 3}\n")
    (tmp_path / "texts.csv").write_text("".join(lines))
    run = solve(tmp_path / "texts.csv", "--effort=quick", "--folds=2", "--report=false")
    assert not run.layers
    assert run.report["cv_error"] < 0.05
    errors = {c["what"]: re.search(r"([\d.]+)% wrong", c["why"]) for c in run.report["choices"]}
    assert float(errors[f"{linear} regression"][1]) < 5
    assert float(errors["naive Bayes"][1]) < 10
