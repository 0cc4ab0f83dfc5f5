pkg_check_modules(IMAGES REQUIRED IMPORTED_TARGET GLOBAL libjpeg libpng libtiff-4>=4.5 libexif)
cohort_folder(data USES io core LINKS HDF5::HDF5 ZLIB::ZLIB PkgConfig::IMAGES csv-and-iconv)
