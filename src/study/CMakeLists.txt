cohort_folder(study USES run LINKS PkgConfig::JANSSON ZLIB::ZLIB)
