"""Writes cffi's bindings for include/fewfit.h to the given file, so that none are kept by hand."""

import re
import sys
from pathlib import Path

import cffi

header = (Path(__file__).parents[1] / "include" / "fewfit.h").read_text(encoding="utf-8")
header = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.DOTALL)
builder = cffi.FFI()
builder.cdef(re.sub(r"^#.*|\bFEW_API\b", "", header, flags=re.MULTILINE))
builder.set_source("fewfit._bindings", None)
builder.emit_python_code(sys.argv[1])
