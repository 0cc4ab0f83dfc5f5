pkg_check_modules(IMAGES REQUIRED IMPORTED_TARGET GLOBAL libjpeg libpng libtiff-4>=4.5 libexif)
find_library(CSV_LIBRARY csv REQUIRED)
cohort_folder(data USES io core LINKS HDF5::HDF5 ZLIB::ZLIB PkgConfig::IMAGES ${CSV_LIBRARY})
