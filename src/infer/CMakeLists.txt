cohort_folder(infer USES train LINKS PkgConfig::JANSSON ZLIB::ZLIB)
