#!/bin/sh
# Downloads CIFAR-10 or CIFAR-100 (Krizhevsky, Nair and Hinton), verifies it and unpacks it.
#
#   scripts/download-cifar.sh [10|100] [FOLDER]      the defaults are 10 and data
#
# CIFAR_URL names a mirror's folder, and CIFAR_SHA256 the checksum of a repacked archive.
set -eu

edition=${1:-10}
folder=${2:-data}
case $edition in
10)
    name=cifar-10-batches-bin
    checksum=c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd
    ;;
100)
    name=cifar-100-binary
    checksum=58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec
    ;;
*)
    echo "usage: $0 [10|100] [FOLDER]" >&2
    exit 2
    ;;
esac
url=${CIFAR_URL:-https://www.cs.toronto.edu/~kriz}/cifar-$edition-binary.tar.gz

fail() {
    echo "$0: $1" >&2
    exit 1
}

# The set gets its name only when it is whole, so one that is there needs no second look.
if [ ! -d "$folder/$name" ]; then
    mkdir -p -- "$folder"
    work=$(mktemp -d -- "$folder/.download-XXXXXX")
    trap 'rm -rf -- "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    curl --fail --location --retry 2 --progress-bar --output "$work/archive" "$url" ||
        fail "cannot download $url; check the network, or set CIFAR_URL to a mirror"
    [ "$(sha256sum <"$work/archive")" = "${CIFAR_SHA256:-$checksum}  -" ] ||
        fail "$url has the wrong SHA-256 checksum; try again, or set CIFAR_URL to a mirror"
    tar -xz --no-same-owner -C "$work" <"$work/archive"
    mv -- "$work/$name" "$folder/"
fi
echo "CIFAR-$edition is in $folder/$name; give that folder as data.train and as data.val"
