#!/usr/bin/env bash
# Installs ONNX Runtime's C library and header into .venv-onnxruntime, unless they are there.
# It needs micromamba: Debian 12 has no such package, and PyPI's has no header.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -e .venv-onnxruntime/lib/libonnxruntime.so ]] ||
    micromamba create -q -y -p "$PWD/.venv-onnxruntime" -c conda-forge 'onnxruntime-cpp=1.24.*=*cpu'
