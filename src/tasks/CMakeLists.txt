cohort_folder(tasks USES config dist models data io core LINKS PkgConfig::JANSSON)
