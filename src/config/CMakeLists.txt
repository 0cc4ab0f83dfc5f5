cohort_folder(config USES models data io core LINKS PkgConfig::YAML PkgConfig::JANSSON)
