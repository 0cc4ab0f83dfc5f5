#!/usr/bin/env bash
# Tests the Python package against build/cohort and build/cohort-f64. Any arguments go to pytest.
# COHORT_PYTHON names a Python that already has scripts/requirements.txt and pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -z ${COHORT_PYTHON:-} ]]; then
    COHORT_PYTHON=$PWD/.venv-torch/bin/python
    if [[ ! -x $COHORT_PYTHON ]] && command -v micromamba >/dev/null; then
        # PyPI's torch would bring gigabytes of CUDA.
        micromamba create -q -y -p "$PWD/.venv-torch" -c conda-forge \
            python=3.11 pip pytorch-cpu 'torchvision=*=cpu*'
    elif [[ ! -x $COHORT_PYTHON ]]; then
        python3 -m venv .venv-torch
    fi
    "$COHORT_PYTHON" -m pip install --quiet -r scripts/requirements.txt pytest
fi

# shellcheck source=tests/support/mpi.sh
. tests/support/mpi.sh
"$COHORT_PYTHON" -m pytest --quiet python "$@"
