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

# Returns 1 if the model has no such file.
fetch() {
    url=${endpoint%/}/$name/resolve/main/$1
    code=$(curl --fail --location --retry 2 --progress-bar --write-out '%{http_code}' \
        --output "$work/model/$1" "$url") && return
    [ "$code" = 404 ] || fail "cannot download $url; check the name, the network and HF_ENDPOINT"
    return 1
}

# The folder gets its name only when it is whole, so one that is there needs no second look.
if [ ! -e "$folder" ]; then
    mkdir -p -- "${folder%/*}"
    work=$(mktemp -d -- "${folder%/*}/.download-XXXXXX")
    trap 'rm -rf -- "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    mkdir -- "$work/model"
    fetch config.json || fail "$endpoint has no model $name with a config.json; check the name"
    # Transformers keeps the preprocessing in a file of its own, and timm in config.json.
    if grep -q '"model_type"' "$work/model/config.json"; then
        fetch preprocessor_config.json ||
            echo "$0: $name does not say how to preprocess; you will have to set data.mean and data.std" >&2
    fi
    fetch model.safetensors || fail "$name has no model.safetensors; choose another model"
    mv -- "$work/model" "$folder"
fi
[ -f "$folder/model.safetensors" ] ||
    fail "$folder is there already, but has no model.safetensors; move it away, and try again"
echo "$name is in $folder; give that folder to \`cohort import\`, or as model.init"
