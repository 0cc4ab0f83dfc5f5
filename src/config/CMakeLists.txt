cohort_folder(config USES dist models data io core LINKS PkgConfig::YAML PkgConfig::JANSSON ZLIB::ZLIB)
