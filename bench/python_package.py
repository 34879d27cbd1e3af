"""Times the installed Python package beside PyTorch: importing it, and FC_Reg with its gradients.

Usage: python bench/python_package.py imports|fc-reg [--threads N]
"""

import argparse
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

IMPORTS = {  # What is timed, and what has been imported before.
    "import fewfit": "import numpy, sklearn",
    "from fewfit import FewFitClassifier": "import numpy, sklearn",
    "import torch": "import numpy",
}
SHAPES = [
    (32, 128, 10),
    (128, 128, 10),
    (64, 512, 10),
    (256, 512, 100),
    (128, 2048, 10),
    (512, 64, 10),
]


def import_seconds(statement: str, before: str) -> float:
    code = f"import time; {before}; t = time.perf_counter(); {statement}; "
    return float(
        subprocess.check_output([sys.executable, "-c", code + "print(time.perf_counter() - t)"])
    )


def time_imports() -> None:
    for statement, before in IMPORTS.items():
        best = min(import_seconds(statement, before) for _ in range(3))
        print(f"{statement:40} {1000 * best:7.1f} ms")


def by_svd(z: Any, weight: Any) -> Any:
    import torch

    _, s, vh = torch.linalg.svd(z, full_matrices=False)
    return ((weight @ vh.T) ** 2 * s**-0.5).sum()


def time_fc_reg(threads: int) -> None:
    import torch
    from fewfit.torch import fc_reg

    def step(function: Callable[..., Any], z: Any, weight: Any) -> None:
        torch.autograd.grad(function(z, weight), (z, weight))

    torch.set_num_threads(threads)
    torch.manual_seed(0)
    print("batch width classes   fewfit ms   float32 svd   float64 svd")
    for batch, width, classes in SHAPES:
        z = torch.randn(batch, width).relu().requires_grad_()
        weight = torch.randn(classes, width, requires_grad=True)
        ours, *theirs = (
            min(timeit.repeat(partial(step, function, z, weight), number=1, repeat=25))
            for function in (fc_reg, by_svd, lambda z, weight: by_svd(z.double(), weight.double()))
        )
        ratios = [f"{seconds / ours:7.1f} times" for seconds in theirs]
        print(f"{batch:5} {width:5} {classes:7} {1e3 * ours:11.3f}", *ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["imports", "fc-reg"])
    parser.add_argument("--threads", type=int, default=1, help="PyTorch's; fc_reg uses one")
    arguments = parser.parse_args()
    if arguments.what == "imports":
        time_imports()
    else:
        time_fc_reg(arguments.threads)
