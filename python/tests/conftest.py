"""These tests run against an installed package: see packaging/check.sh."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("ignore::fewfit.FewFitWarning"))


@pytest.fixture(scope="session")
def command():
    """The command line: the build's, if there is one, or else the package's."""
    build = os.environ.get("FEWFIT_BUILD")
    prefix = [Path(build) / "fewfit"] if build else [sys.executable, "-m", "fewfit"]

    def run(*words):
        done = subprocess.run([*prefix, *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def blobs():
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    return (random.normal(size=(90, 4)) + 3 * np.eye(4)[y]).astype(np.float32), y


@pytest.fixture
def frame():
    random = np.random.default_rng(1)
    kind = np.array(["oak", "elm", "ash"])[np.arange(90) % 3]
    table = pd.DataFrame(
        {
            "tree_id": np.arange(90) + 100,
            "height": random.normal(size=90) + 3 * (kind == "oak"),
            "rings": random.integers(1, 50, 90),
            "soil": np.where(random.random(90) < 0.1 + 0.8 * (kind == "elm"), "clay, wet", "sand"),
            "felled": random.random(90) < 0.5,
            "kind": kind,
        }
    )
    table.loc[::7, "height"] = np.nan
    table.loc[::11, "soil"] = None
    return table


@pytest.fixture
def pictures():
    random = np.random.default_rng(2)
    y = np.array(["dark"] * 12 + ["light"] * 12)
    images = random.integers(0, 120, (24, 12, 12, 3)) + 120 * (y == "light").reshape(-1, 1, 1, 1)
    return images.astype(np.uint8), y


@pytest.fixture
def photos(pictures, tmp_path):
    paths = [tmp_path / "photos" / label / f"{i}.png" for i, label in enumerate(pictures[1])]
    for path, image in zip(paths, pictures[0], strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return paths, pictures[1]


@pytest.fixture
def small_net(tmp_path):
    """Settings that train on images within moments."""
    recipe = tmp_path / "small.yaml"
    recipe.write_text("network:\n  - dense: {units: 8}\n  - relu\nepochs: 20\nlr: 0.01\n")
    return {"recipe": recipe}
