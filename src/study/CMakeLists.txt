cohort_folder(study USES config io LINKS PkgConfig::JANSSON)
