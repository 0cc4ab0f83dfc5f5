cohort_folder(run USES infer LINKS PkgConfig::JANSSON ZLIB::ZLIB)
