#!/usr/bin/env bash
# Installs a finished build in a temporary folder, and uses it from C, the shell and Python.
# Usage: check.sh BUILD PYTHON [PYTEST_ARGUMENT...]
# PYTHON needs cffi, scikit-learn, pandas, Pillow, pytest and PyTorch.
set -euo pipefail
source=$(realpath "$(dirname "$0")/..")
export FEWFIT_BUILD=$(realpath "$1") PYTHON=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "$0:$LINENO: failed" >&2' ERR
cd "$work"

cmake --build "$FEWFIT_BUILD" --target fewfit fewfit-shared python-command >build.log
cmake --install "$FEWFIT_BUILD" --prefix "$work/prefix" >install.log
libraries=$(dirname "$(find prefix -name libfewfit.so)")

echo "The libraries define only few_ symbols, and the shared one only the header's"
diff /dev/null <(nm -g --defined-only -j "$libraries"/libfewfit*.a | grep -vE '^few_|:$|^$')
diff <(nm -D --defined-only -j "$libraries/libfewfit.so" | sort) \
    <(sed -nE 's/^FEW_API [^(]*\b(few_\w+)\(.*/\1/p' prefix/include/fewfit.h | sort)

echo "find_package and pkg-config build the examples"
cmake -S "$source/examples" -B examples -DCMAKE_PREFIX_PATH="$work/prefix" >examples.log
cmake --build examples >>examples.log
examples/train_arrays cmake.model | cut -d' ' -f1 | diff - <(printf 'inside\noutside\n')
examples/predict_threads cmake.model | sed -n 11p | grep -qE '^[o?]+i+[o?]+$'
for name in fewfit fewfit-static fewfit-core; do
    cc "$source/examples/train_arrays.c" -o "$name" -lm -Wl,-rpath,"$work/$libraries" \
        $(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs "$name")
    "./$name" "$name.model" >/dev/null
    cmp "$name.model" cmake.model
done

echo "The manual page and the completions hold the options"
mandoc -T lint -W error prefix/share/man/man1/fewfit.1
mandoc -T ascii prefix/share/man/man1/fewfit.1 >page
grep -q "FC_Reg's lambda" page
zsh -n prefix/share/zsh/site-functions/_fewfit
source prefix/share/bash-completion/completions/fewfit
completes() {
    COMP_WORDS=(fewfit "${@:2}") COMP_CWORD=$(($# - 1))
    _fewfit fewfit "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    [[ ${COMPREPLY[*]} == "$1" ]]
}
completes "check compare" c
completes "--batch-size" train --batch
completes "quick" train data --effort q
completes "" train data

echo "The Python package"
cmake --install "$FEWFIT_BUILD" --prefix "$work/site" --component python >>install.log
PYTHONPATH=$work/site "$PYTHON" -m pytest -q -p no:cacheprovider "$source/python/tests" "$@"
