#!/usr/bin/env bash
# Builds Cohort and installs it into the active conda environment, which environment.yml describes.
#   conda run -n cohort scripts/install-in-conda.sh [CMAKE-OPTION...]
# BUILD names the build folder, if it is not build-conda.
set -euo pipefail
prefix=${CONDA_PREFIX:?activate the environment first, or use: conda run -n cohort $0}
root=$(realpath "$(dirname "$0")/..")
build=$(realpath -m "${BUILD:-$root/build-conda}")
sources=$build/sources

# download NAME URL SHA-256: unpacks the archive as $sources/NAME, unless that folder is there.
download() {
    local archive=$sources/$1.tar.gz
    [[ -d $sources/$1 ]] && return
    mkdir -p "$sources/$1.partial"
    if ! curl --fail --silent --show-error --location --output "$archive" "$2" ||
        ! sha256sum --check --quiet <<<"$3  $archive"; then
        echo "$0: no good copy of $2; unpack that archive as $sources/$1 and run this again" >&2
        exit 1
    fi
    tar -xzf "$archive" --strip-components 1 -C "$sources/$1.partial"
    mv "$sources/$1.partial" "$sources/$1"
}

# These small libraries come from their authors, since environment.yml does not provide them.
download random123 https://github.com/DEShawResearch/random123/archive/refs/tags/v1.14.0.tar.gz \
    effafd8656b18030b2a5b995cd3650c51a7c45052e6e1c21e48b9fa7a59d926e
download libcsv https://downloads.sourceforge.net/project/libcsv/libcsv/libcsv-3.0.3/libcsv-3.0.3.tar.gz \
    d9c0431cb803ceb9896ce74f683e6e5a0954e96ae1d9e4028d6e0f967bebd7e4
download stb https://github.com/nothings/stb/archive/f58f558c120e9b32c217290b80bad1a0729fbb2c.tar.gz \
    be1a5dad9ac38f42ef8abf00bd7db776101661b77603f832fcc0bae843d82846
cp -Rup "$sources/random123/include/Random123" "$sources/libcsv/csv.h" "$sources"/stb/stb_*.h \
    "$prefix/include"
cc -O2 -fPIC -shared -Wl,-soname,libcsv.so -o "$prefix/lib/libcsv.so" "$sources/libcsv/libcsv.c"

cmake -S "$root" -B "$build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DBUILD_TESTING=OFF "$@"
cmake --build "$build" --target cohort cohort-f64
cmake --install "$build" --prefix "$prefix"
