cohort_folder(exchange USES config models data io core LINKS PkgConfig::JANSSON)
