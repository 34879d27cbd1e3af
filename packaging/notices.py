"""Adds the licences of its libraries to an unpacked wheel, and refuses one that is not listed."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

# By Debian source package. Read a library's terms before adding it: the GPL has no place here,
# unless with GCC's exception, which frees the programs that link the library.
SHARED = {
    "acl": "LGPL-2.1-or-later",
    "bzip2": "bzip2-1.0.6",
    "gcc": "GPL-3.0-or-later WITH GCC-exception-3.1; libquadmath: LGPL-2.1-or-later",
    "icu": "Unicode-DFS-2016",
    "jansson": "MIT",
    "lerc": "Apache-2.0",
    "libarchive": "BSD-2-Clause",
    "libcsv": "LGPL-2.1-or-later",
    "libdeflate": "MIT",
    "libexif": "LGPL-2.1-or-later",
    "libisal": "BSD-3-Clause",
    "libjpeg-turbo": "IJG AND BSD-3-Clause AND Zlib",
    "libmd": "BSD-3-Clause AND ISC",
    "libpng1.6": "Libpng",
    "libstb": "MIT",
    "libwebp": "BSD-3-Clause",
    "libxml2": "MIT",
    "libyaml": "MIT",
    "libzstd": "BSD-3-Clause",
    "lz4": "BSD-2-Clause",
    "nettle": "LGPL-3.0-or-later",
    "pcre2": "BSD-3-Clause",
    "protobuf-c": "BSD-2-Clause",
    "tiff": "libtiff; built without JBIG",
    "utf8proc": "MIT",
    "xxhash": "BSD-2-Clause",
    "xz-utils": "0BSD",
}
COMPILED_IN = {"libopenblas0-openmp": "BSD-3-Clause", "libonnx-dev": "Apache-2.0; its schema"}
PREFACE = """\
fewfit is under the MIT licence. This wheel also holds the libraries below, whose notices are in
this folder. Their source is that of the Debian packages named: `apt-get source NAME=VERSION`.
Each library in fewfit.libs is a shared object, which you may replace with your own build.
This software is based in part on the work of the Independent JPEG Group.

"""


def ask_dpkg(*arguments: str) -> str:
    return subprocess.check_output(["dpkg-query", *arguments], text=True)


def package_of(library: Path) -> str:
    name = re.sub(r"-[0-9a-f]{8}\.so.*", ".so.", library.name)  # auditwheel adds a hash.
    return ask_dpkg("--search", f"*/lib/{sysconfig.get_config_var('MULTIARCH')}/{name}*").split(
        ":"
    )[0]


def add_notice(folder: Path, package: str, part: str, licence: str | None = None) -> str:
    source, version = ask_dpkg(
        "-W", "-f", "${source:Package} ${source:Version}\n", package
    ).split()[:2]
    licence = licence or SHARED.get(re.sub(r"-\d+$", "", source))
    if not licence:
        sys.exit(f"{part} comes from {source}, whose licence {__file__} does not list")
    notice = Path("/usr/share/doc", package, "copyright").read_text(encoding="utf-8")
    (folder / f"{source}.txt").write_text(notice, encoding="utf-8")
    for full_text in Path("/usr/share/common-licenses").iterdir():
        if f"common-licenses/{full_text.name}" in notice:
            shutil.copyfile(full_text, folder / full_text.name)
    return f"{part}: {source}={version}, {licence}\n"


def main(wheel: Path) -> None:
    folder = next(wheel.glob("*.dist-info")) / "licenses" / "bundled"
    folder.mkdir(parents=True)
    libraries = sorted((wheel / "fewfit.libs").iterdir())
    lines = [add_notice(folder, package_of(library), library.name) for library in libraries]
    lines += [add_notice(folder, name, "compiled in", terms) for name, terms in COMPILED_IN.items()]
    (folder / "README.txt").write_text(PREFACE + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
