pkg_check_modules(IMAGES REQUIRED IMPORTED_TARGET GLOBAL
  libjpeg libpng libtiff-4>=4.5 libexif libwebp libwebpdemux)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET GLOBAL libarchive)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
find_package(GIF 5.1 REQUIRED)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
add_library(stb-headers INTERFACE)
target_include_directories(stb-headers SYSTEM INTERFACE ${STB_INCLUDE_DIR})
cohort_folder(data USES io core
  LINKS HDF5::HDF5 ZLIB::ZLIB PkgConfig::IMAGES PkgConfig::ARCHIVE PkgConfig::UTF8PROC
  GIF::GIF stb-headers csv-and-iconv)
