#!/bin/sh
# Downloads a model's folder from the Hugging Face hub, for `cohort import` or model.init.
#
#   scripts/download-weights.sh NAME [FOLDER]      NAME is such as timm/resnet18.a1_in1k
#
# The model goes into FOLDER/NAME, and FOLDER defaults to data. HF_ENDPOINT names a mirror.
set -eu

usage() {
    echo "usage: $0 OWNER/MODEL [FOLDER]" >&2
    echo "   as: $0 timm/resnet18.a1_in1k" >&2
    exit 2
}

fail() {
    echo "$0: $1" >&2
    exit 1
}

[ $# -eq 1 ] || [ $# -eq 2 ] || usage
name=$1
case $name in
*[!A-Za-z0-9._/-]* | */*/* | [./-]* | */.* | */) usage ;;
*/*) ;;
*) usage ;;
esac
folder=${2:-data}/$name
endpoint=${HF_ENDPOINT:-https://huggingface.co}

fetch() {
    url=${endpoint%/}/$name/resolve/main/$1
    curl --fail --location --retry 2 --progress-bar --output "$work/model/$1" "$url" ||
        fail "cannot download $url; check the name, that the model has this file, and the network or HF_ENDPOINT"
}

# The folder gets its name only when it is whole, so one that is there needs no second look.
if [ ! -e "$folder" ]; then
    mkdir -p -- "${folder%/*}"
    work=$(mktemp -d -- "${folder%/*}/.download-XXXXXX")
    trap 'rm -rf -- "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    mkdir -- "$work/model"
    fetch config.json
    # Transformers keeps the preprocessing in a file of its own, and timm in config.json.
    if grep -q '"model_type"' "$work/model/config.json"; then
        fetch preprocessor_config.json
    fi
    fetch model.safetensors
    mv -- "$work/model" "$folder"
fi
[ -f "$folder/model.safetensors" ] ||
    fail "$folder is there already, but has no model.safetensors; move it away, and try again"
echo "$name is in $folder; give that folder to \`cohort import\`, or as model.init"
