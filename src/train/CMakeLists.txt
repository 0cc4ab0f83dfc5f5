cohort_folder(train USES config dist models data io core LINKS PkgConfig::JANSSON)
