find_package(Threads REQUIRED)
cohort_folder(train USES exchange config dist models data io core LINKS PkgConfig::JANSSON ZLIB::ZLIB Threads::Threads)
set_source_files_properties(run_record.c PROPERTIES
  COMPILE_DEFINITIONS COHORT_VERSION="${PROJECT_VERSION}")
