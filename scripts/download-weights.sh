#!/bin/sh
# Downloads a model's folder from the Hugging Face hub, for `cohort import` or model.init.
#
#   scripts/download-weights.sh NAME [FOLDER]      NAME is such as timm/resnet18.a1_in1k
#
# The model goes into FOLDER/NAME, and FOLDER defaults to data. HF_ENDPOINT names a mirror, and
# HF_TOKEN opens a gated or private model.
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

is_json_object() {
    case $(tr -d ' \t\r\n\000\357\273\277' <"$1") in
    '{'*'}') ;;
    *) return 1 ;;
    esac
}

# Eight bytes give the length of a JSON header, whose last offset is where the file ends.
is_safetensors() {
    length=$(od -An -N8 -tu1 <"$1" |
        awk 'NF == 8 && $5 + $6 + $7 + $8 == 0 { printf "%.0f", $1 + 256 * ($2 + 256 * ($3 + 256 * $4)) }')
    [ -n "$length" ] || return 1
    end=$(tail -c +9 -- "$1" | head -c "$length" | tr -d ' \t\r\n' |
        grep -ao '"data_offsets":\[[0-9]*,[0-9]*' | cut -d, -f2 | sort -n | tail -n 1)
    [ -n "$end" ] && [ $((8 + length + end)) -eq $(($(wc -c <"$1"))) ]
}

is_sound() {
    case $1 in
    *.json) is_json_object "$1" ;;
    *) is_safetensors "$1" ;;
    esac
}

# Returns 1 if the model has no such file. The token goes by a pipe, since any user can read a
# command's arguments, and curl does not pass it on to another host.
fetch() {
    url=${endpoint%/}/$name/resolve/main/$1
    if code=$(printf '%s' "${HF_TOKEN:+Authorization: Bearer $HF_TOKEN}" |
        curl --header @- --fail --location --retry 2 --progress-bar --write-out '%{http_code}' \
            --output "$work/model/$1" "$url"); then
        is_sound "$work/model/$1" ||
            fail "$url did not give that file, but perhaps a sign-in page; check the proxy, HF_ENDPOINT and HF_TOKEN"
        return
    fi
    case $code in
    404) return 1 ;;
    401 | 403) fail "$name is gated, private or misspelt (HTTP $code); accept its terms at ${endpoint%/}/$name, and set HF_TOKEN to a token that may read it" ;;
    *) fail "cannot download $url; check the name, the network and HF_ENDPOINT" ;;
    esac
}

# The folder gets its name only when it is whole.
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
for file in config.json preprocessor_config.json model.safetensors; do
    [ ! -e "$folder/$file" ] || is_sound "$folder/$file" ||
        fail "$folder is there already, but its $file is damaged; move it away, and try again"
done
echo "$name is in $folder; give that folder to \`cohort import\`, or as model.init"
