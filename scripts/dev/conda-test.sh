#!/usr/bin/env bash
# Installs Cohort as a user without root does, with conda-forge's compiler and libraries and the
# named MPI, and builds and runs the named tests there, or else all of them.
#   scripts/dev/conda-test.sh FOLDER openmpi|mpich [TEST...]         needs micromamba
# The environment and the build stay in FOLDER/MPI, so a second run is quick. Tests that call Python
# need the .venv-test that scripts/test.sh makes.
set -euo pipefail
usage="usage: $0 FOLDER openmpi|mpich [TEST...]"
mpi=${2:?$usage}
folder=$(realpath -m "$1/$mpi")
tests=("${@:3}")
cd "$(dirname "$0")/../.."

mkdir -p "$folder"
sed "s/- openmpi.*/- $mpi/" environment.yml >"$folder/environment.yml"
action=create
[[ ! -d $folder/env ]] || action=install
micromamba "$action" --yes --quiet --prefix "$folder/env" --file "$folder/environment.yml"

inside=(micromamba run --prefix "$folder/env")
BUILD=$folder/build "${inside[@]}" scripts/install-in-conda.sh -DBUILD_TESTING=ON
"${inside[@]}" mpirun --version
targets=("${tests[@]/#/test_}")
names=$(IFS='|' && echo "${tests[*]:-.*}")
"${inside[@]}" cmake --build "$folder/build" --target "${targets[@]:-all}"
"${inside[@]}" ctest --test-dir "$folder/build" --output-on-failure --no-tests=error -R "^($names)$"
