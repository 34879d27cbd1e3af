"""The command line's commands as functions."""

import contextlib
import html
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from inspect import cleandoc
from pathlib import Path
from pprint import pformat
from typing import TYPE_CHECKING, Any, TypeVar

from . import _options
from ._calls import Call
from ._library import encode, ffi, invoke, lib
from ._samples import Samples, as_data, is_path

if TYPE_CHECKING:
    from ._classifier import FewFitClassifier

    ModelLike = FewFitClassifier | str | os.PathLike[str]

F = TypeVar("F", bound=Callable[..., Any])
_TEST_NAME = "<test>"


class Result(dict[str, Any]):
    """The keys that the command prints under --json. A notebook shows its page, if it has one."""

    html: str | None = None

    def _repr_html_(self) -> str:
        if self.html is None:
            return f"<pre>{html.escape(pformat(dict(self), compact=True, sort_dicts=False))}</pre>"
        # The frame keeps the page's style sheet and the notebook's apart.
        return (
            f'<iframe sandbox srcdoc="{html.escape(self.html)}" title="fewfit report" '
            'style="width: 100%; height: 40em; border: 0; resize: vertical"></iframe>'
        )


def run(words: list[str], data: Samples | str | None, settings: dict[str, Any]) -> Result:
    """Runs a command whose last operand, if it has one, is `data`."""
    settings = {**settings, "json": True}
    verbose, test = settings.pop("verbose", None), settings.get("test")
    if test is not None and not is_path(test):
        settings["test"] = _TEST_NAME
    call = Call(settings, verbose)
    if test is not None and not is_path(test):
        call.add(_TEST_NAME, as_data(*test) if isinstance(test, tuple) else as_data(test))
    if data is not None:
        words = [*words, call.add("<X>", data)]
    texts = [ffi.new("char[]", encode(word)) for word in words]
    call.run(lambda: invoke(lib.few_command_run, texts, len(texts), call.pointer))
    return Result(json.loads(call.result()))


@contextlib.contextmanager
def output_folder(settings: dict[str, Any]) -> Iterator[Path]:
    """The folder that the settings name; else they get one that lasts as long as the block."""
    if settings.get("output") is not None:
        yield Path(settings["output"])
        return
    with tempfile.TemporaryDirectory(prefix="fewfit-") as folder:
        settings["output"] = folder
        yield Path(folder)


def read_if_there(path: Path) -> str | None:
    return path.read_text(encoding="utf-8") if path.exists() else None


def _run_with_page(
    words: list[str], data: Samples | str, settings: dict[str, Any], page: str
) -> Result:
    is_kept = settings.get("output") is not None
    with output_folder(settings) as folder:
        result = run(words, data, settings)
        result.html = read_if_there(folder / page)
    if not is_kept:
        result.pop("folder", None)
    return result


@contextlib.contextmanager
def _as_file(model: "ModelLike") -> Iterator[str]:
    if isinstance(model, str | os.PathLike):
        yield os.fspath(model)
        return
    with tempfile.TemporaryDirectory(prefix="fewfit-") as folder:
        path = os.path.join(folder, "model.safetensors")
        model.save(path)
        yield path


def _documented(command: str) -> Callable[[F], F]:
    def add_options(function: F) -> F:
        options = _options.describe(_options.keywords(command))
        function.__doc__ = cleandoc(function.__doc__ or "") + options
        return function

    return add_options


@_documented("check")
def check(X: Any, y: Any = None, *, groups: Any = None, **settings: Any) -> Result:
    """Audits data for faults, duplicates and leaks. `test` may be a path, or (X, y[, groups])."""
    return run(["check"], as_data(X, y, groups), settings)


@_documented("compare")
def compare(X: Any, y: Any = None, *, groups: Any = None, **settings: Any) -> Result:
    """Compares `methods` over several seeds, on shared splits. Only `output` keeps the files."""
    return _run_with_page(["compare"], as_data(X, y, groups), settings, "report.html")


@_documented("eval")
def evaluate(
    model: "ModelLike", X: Any, y: Any = None, *, groups: Any = None, **settings: Any
) -> Result:
    """Measures a model's error, with intervals, on the samples that it was not trained on."""
    with _as_file(model) as path:
        return run(["eval", path], as_data(X, y, groups), settings)


@_documented("inspect")
def inspect(model: "ModelLike", X: Any, y: Any = None, **settings: Any) -> Result:
    """Gives the spectrum of a model's representations."""
    with _as_file(model) as path:
        return _run_with_page(["inspect", path], as_data(X, y), settings, "inspect.html")


@_documented("bounds")
def bounds(
    model: "ModelLike", X: Any, y: Any = None, *, groups: Any = None, **settings: Any
) -> Result:
    """Says what can be proved about a model's error."""
    with _as_file(model) as path:
        return run(["bounds", path], as_data(X, y, groups), settings)


@_documented("export")
def export(model: "ModelLike", output: str | os.PathLike[str], **settings: Any) -> Result:
    """Writes a model in another `format`: "onnx" or "c"."""
    with _as_file(model) as path:
        return run(["export", path], None, {"output": output, **settings})
