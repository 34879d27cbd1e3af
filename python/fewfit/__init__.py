"""Train a classifier from a few hundred labelled examples, and learn how far to trust it."""

from importlib import import_module

TYPE_CHECKING = False  # Importing typing would slow the command's start.
if TYPE_CHECKING:
    from typing import Any

    from ._calls import FewFitWarning as FewFitWarning
    from ._classifier import FewFitClassifier as FewFitClassifier
    from ._commands import Result as Result
    from ._commands import bounds as bounds
    from ._commands import check as check
    from ._commands import compare as compare
    from ._commands import evaluate as evaluate
    from ._commands import export as export
    from ._commands import inspect as inspect
    from ._model import Advice as Advice
    from ._options import __version__ as __version__

# Each name is imported on first use: the command and fewfit.torch need no scikit-learn.
_HOMES = {
    "FewFitClassifier": "_classifier",
    "FewFitWarning": "_calls",
    "Advice": "_model",
    "__version__": "_options",
    **dict.fromkeys(
        ["Result", "bounds", "check", "compare", "evaluate", "export", "inspect"], "_commands"
    ),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> "Any":
    if name == "torch":
        return import_module(".torch", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'fewfit' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
