#!/usr/bin/env bash
# Builds Cohort and installs it into the active conda environment, which environment.yml describes.
#   conda run -n cohort scripts/install-in-conda.sh [CMAKE-OPTION...]
# BUILD names the build folder, if it is not build-conda.
set -euo pipefail
prefix=${CONDA_PREFIX:?activate the environment first, or use: conda run -n cohort $0}
root=$(realpath "$(dirname "$0")/..")
build=$(realpath -m "${BUILD:-$root/build-conda}")
sources=$build/sources

# Unpacks an archive as $sources/NAME, unless that folder is there already.
download() {
    [[ -d $sources/$1 ]] && return
    mkdir -p "$sources/$1.partial"
    if ! curl --fail --silent --show-error --location "$2" |
        tar -xz --strip-components 1 -C "$sources/$1.partial"; then
        echo "$0: cannot download $2; unpack it as $sources/$1 and run this again" >&2
        exit 1
    fi
    mv "$sources/$1.partial" "$sources/$1"
}

# These small libraries come from their authors, since environment.yml does not provide them.
download random123 https://github.com/DEShawResearch/random123/archive/refs/tags/v1.14.0.tar.gz
download libcsv https://downloads.sourceforge.net/project/libcsv/libcsv/libcsv-3.0.3/libcsv-3.0.3.tar.gz
download stb https://github.com/nothings/stb/archive/f58f558c120e9b32c217290b80bad1a0729fbb2c.tar.gz
cp -Rup "$sources/random123/include/Random123" "$sources/libcsv/csv.h" "$sources"/stb/stb_*.h \
    "$prefix/include"
cc -O2 -fPIC -shared -Wl,-soname,libcsv.so -o "$prefix/lib/libcsv.so" "$sources/libcsv/libcsv.c"

cmake -S "$root" -B "$build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DBUILD_TESTING=OFF "$@"
cmake --build "$build" --target cohort cohort-f64
cmake --install "$build" --prefix "$prefix"
