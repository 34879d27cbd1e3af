"""The library's options table as keywords and docstrings."""

import json
from collections.abc import Collection

from ._calls import Call
from ._library import invoke, lib

_call = Call({}, verbose=False)
invoke(lib.few_command_manual, b"json", _call.pointer)
_manual = json.loads(_call.result())
__version__: str = _manual["version"]
_KINDS = {"": "bool", "N": "int", "X": "float"}


def keywords(command: str, without: Collection[str] = ()) -> dict[str, str]:
    """Each keyword of a command, with its entry for a docstring."""
    entries = {}
    for option in _manual["commands"].get(command, []):
        name, value = option["name"].replace("-", "_"), option["value"]
        if name != "json" and name not in without:
            entries[name] = f"{name} : {_KINDS.get(value, value)}\n    {option['help']}.\n"
    return entries


def describe(entries: dict[str, str]) -> str:
    title = "\n\nOther Parameters\n----------------\n"
    return title + "".join(entries.values())
