#!/usr/bin/env bash
# Installs Cohort as a user without root does, with conda-forge's compiler and libraries and the
# named MPI, and runs the tests there. Any further arguments go to ctest.
#   scripts/dev/conda-test.sh FOLDER openmpi|mpich [-R PATTERN]         needs micromamba
# The environment and the build stay in FOLDER/MPI, so a second run is quick. Tests that call Python
# need the .venv-test that scripts/test.sh makes.
set -euo pipefail
usage="usage: $0 FOLDER openmpi|mpich [CTEST-OPTION...]"
mpi=${2:?$usage}
folder=$(realpath -m "$1/$mpi")
cd "$(dirname "$0")/../.."

mkdir -p "$folder"
sed "s/- openmpi.*/- $mpi/" environment.yml >"$folder/environment.yml"
action=create
[[ ! -d $folder/env ]] || action=install
micromamba "$action" --yes --quiet --prefix "$folder/env" --file "$folder/environment.yml"

inside=(micromamba run --prefix "$folder/env")
BUILD=$folder/build "${inside[@]}" scripts/install-in-conda.sh -DBUILD_TESTING=ON
"${inside[@]}" mpirun --version
"${inside[@]}" cmake --build "$folder/build"
"${inside[@]}" ctest --test-dir "$folder/build" --output-on-failure --no-tests=error "${@:3}"
