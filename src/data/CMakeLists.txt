cohort_folder(data USES io core LINKS HDF5::HDF5 ZLIB::ZLIB)
