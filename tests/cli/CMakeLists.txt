cohort_test(sweep)
cohort_test(pack_predict USES data SOURCES ../data/fixtures.c
  LINKS HDF5::HDF5 PkgConfig::IMAGES)
cohort_test(weights USES io)
