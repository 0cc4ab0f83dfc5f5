cohort_folder(study USES train config io LINKS PkgConfig::JANSSON ZLIB::ZLIB)
