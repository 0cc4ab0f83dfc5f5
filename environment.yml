# The compiler and the libraries from conda-forge, for machines where you have no root:
#   conda env create -f environment.yml
#   conda run -n cohort scripts/install-in-conda.sh
# See docs/installing.md.
name: cohort
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openmpi # or mpich
  - c-compiler
  - cmake
  - ninja
  - pkg-config
  - curl
  - openblas
  - hdf5=*=nompi*
  - zlib
  - yaml
  - jansson
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp-base
  - giflib
  - libarchive
  - libexif
  - libiconv
  - libutf8proc
  - protobuf-c
  - gnuplot
  - cmocka
