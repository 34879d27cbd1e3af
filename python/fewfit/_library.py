"""The C library. cffi releases the GIL for each call to it."""

import os
from collections.abc import Callable
from typing import Any

from ._bindings import ffi as ffi

lib: Any = ffi.dlopen(os.path.join(os.path.dirname(__file__), "libfewfit-python.so"))

_EXCEPTIONS: dict[int, type[Exception]] = {
    lib.FEW_ERR_IO: OSError,
    lib.FEW_ERR_MEMORY: MemoryError,
    lib.FEW_ERR_NUMERIC: FloatingPointError,
}


def decode(text: Any) -> str:
    return str(ffi.string(text), "utf-8", "backslashreplace")


def encode(text: "str | os.PathLike[str]") -> bytes:
    data = os.fspath(text).encode("utf-8", "surrogateescape")
    if b"\0" in data:
        raise ValueError(f"{os.fspath(text)[:60]!r} holds a NUL character")
    return data


def invoke(function: Callable[..., int], *arguments: Any) -> None:
    """Calls a function whose last parameter is a few_error, and raises its failure."""
    error = ffi.new("few_error *")
    status = function(*arguments, error)
    if status != lib.FEW_OK:
        shown = ffi.new("char[]", 4 * len(error.message))
        lib.few_printable(error.message, shown, len(shown))
        raise _EXCEPTIONS.get(status, ValueError)(decode(shown))


def own(pointer: Any, free: Callable[[Any], None]) -> Any:
    """Frees an object of the library along with its last reference."""
    if pointer == ffi.NULL:
        raise MemoryError
    return ffi.gc(pointer, free)


def create(kind: str, function: Callable[..., int], *arguments: Any) -> Any:
    """Calls a function that gives an object of the C type `kind` through its `out` parameter."""
    out = ffi.new(f"{kind} **")
    invoke(function, *arguments, out)
    return own(out[0], getattr(lib, f"{kind}_free"))
