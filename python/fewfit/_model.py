"""A trained model: the bytes of its file, and the library's reading of them."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._calls import Call
from ._library import create, decode, encode, ffi, invoke, lib
from ._samples import Samples

_STATUSES = {lib.FEW_SURE: "ok", lib.FEW_UNSURE: "unsure", lib.FEW_UNFAMILIAR: "unfamiliar"}


@dataclasses.dataclass(frozen=True)
class Advice:
    """What `fewfit predict` prints, with a row for each sample and a column for each class."""

    ids: list[str]
    labels: NDArray[Any]
    """The most probable class; None for an unreadable sample."""
    status: NDArray[np.str_]
    """'unreadable', 'unfamiliar', 'unsure' or 'ok'."""
    sets: NDArray[np.bool_]
    """True for each class in a sample's prediction set."""
    probabilities: NDArray[np.float32]
    faults: dict[int, str]
    """Why the samples in these rows are unreadable."""


class Answers:
    """A few_answers, whose members are copied on request."""

    def __init__(self, pointer: Any) -> None:
        self._pointer = pointer
        faults = ffi.unpack(pointer.faults, pointer.count) if pointer.faults else []
        self.faults = {row: decode(fault) for row, fault in enumerate(faults) if fault}

    def matrix(self, member: str, dtype: Any, width: int) -> NDArray[Any]:
        size = self._pointer.count * width * np.dtype(dtype).itemsize
        memory = ffi.buffer(getattr(self._pointer, member), size)
        return np.frombuffer(memory, dtype).reshape(-1, width).copy()

    def ids(self) -> list[str]:
        return [decode(text) for text in ffi.unpack(self._pointer.ids, self._pointer.count)]

    def statuses(self) -> NDArray[np.str_]:
        advice = self.matrix("advice", np.intc, 1).ravel().tolist()
        return np.array(
            ["unreadable" if row in self.faults else _STATUSES[a] for row, a in enumerate(advice)]
        )


class Model:
    def __init__(self, file: bytes) -> None:
        self.file = file
        self._pointer = create("few_model", lib.few_model_from_memory, file, len(file))
        count = lib.few_model_class_count(self._pointer)
        self.classes = [decode(lib.few_model_class_name(self._pointer, k)) for k in range(count)]
        self.width: int = lib.few_model_width(self._pointer)
        # A scorer prepares the weights once, and serves one thread at a time.
        self._idle: dict[str, Any] = {}

    def __reduce__(self) -> tuple[type["Model"], tuple[bytes]]:
        return Model, (self.file,)

    def save(self, path: str | os.PathLike[str]) -> None:
        invoke(lib.few_model_save, self._pointer, encode(path))

    def answer(
        self, data: Samples | str, wanted: int, settings: Mapping[str, object], verbose: bool | None
    ) -> Answers:
        call = Call(settings, verbose)
        name, key = encode(call.add("<X>", data)), repr(settings)

        def work() -> Any:
            scorer = self._idle.pop(key, None) or create(
                "few_scorer", lib.few_scorer_new, self._pointer, call.settings
            )
            found = create(
                "few_answers",
                lib.few_model_answer,
                self._pointer,
                scorer,
                name,
                wanted,
                call.pointer,
            )
            self._idle = {key: scorer}
            return found

        return Answers(call.run(work))

    def __del__(self) -> None:
        self._idle = {}  # A scorer must go before its model.
