find_package(Threads REQUIRED)
cohort_folder(train USES tasks exchange config dist models data io core LINKS PkgConfig::JANSSON ZLIB::ZLIB Threads::Threads)
