#!/usr/bin/env bash
# Builds dist/fewfit-*.whl with its libraries bundled, on Debian. CMAKE_ARGS adds to CMake's options.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build-wheel
mkdir -p "$work"
sh scripts/install-packages.sh build wheel

# Debian's libtiff links JBIG-KIT, which is under the GPL. This builds the same source, with
# Debian's patches, without it. apt keeps its lists here, and the system's stay as they are.
build_libtiff() {
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache"
        -o "APT::Sandbox::User=$(id -un)")
    mkdir -p lists/partial cache
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
        "Origin: $(. /etc/os-release && echo "${ID^}")" | sort -u >sources.list
    "${apt[@]}" update
    "${apt[@]}" source tiff
    cmake -S tiff-*/ -B build -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -Djbig=OFF \
        -Dcxx=OFF -Dtiff-{tools,tests,contrib,docs}=OFF
    cmake --build build --target tiff
}
tiff=$work/tiff-$(dpkg-query -W -f '${Version}' libtiff-dev)
if [[ ! -f $tiff/build/libtiff/libtiff.so ]]; then
    rm -rf "$tiff"
    mkdir "$tiff"
    (cd "$tiff" && build_libtiff)
fi

[[ -x $work/tools/bin/auditwheel ]] || {
    "${PYTHON:-/usr/bin/python3}" -m venv "$work/tools"
    "$work/tools/bin/pip" install --quiet auditwheel patchelf wheel
}
export PATH=$work/tools/bin:$PATH
rm -rf "$work"/{plain,bundled,unpacked}
pip wheel --quiet --no-deps --wheel-dir "$work/plain" --config-settings "build-dir=$work-cmake" .
LD_LIBRARY_PATH=$tiff/build/libtiff \
    auditwheel repair --plat auto --wheel-dir "$work/bundled" "$work"/plain/*.whl
wheel unpack --dest "$work/unpacked" "$work"/bundled/*.whl
python packaging/notices.py "$work"/unpacked/*/
mkdir -p dist
wheel pack --dest-dir dist "$work"/unpacked/*/
