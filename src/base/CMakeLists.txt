find_package(Threads REQUIRED)
cohort_folder(base LINKS PkgConfig::OPENBLAS PkgConfig::JANSSON Threads::Threads)
