cohort_folder(core LINKS PkgConfig::OPENBLAS)
