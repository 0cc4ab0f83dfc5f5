cohort_test(sweep)
cohort_test(sweep_release)
cohort_test(sweep_folds)
cohort_test(usage)
cohort_test(help USES config)
cohort_test(pack_predict USES data SOURCES ../data/fixtures.c
  LINKS HDF5::HDF5 PkgConfig::IMAGES)
cohort_test(report_pages USES data SOURCES ../data/fixtures.c
  LINKS HDF5::HDF5 PkgConfig::IMAGES)
cohort_test(outputs USES data SOURCES ../data/fixtures.c
  LINKS HDF5::HDF5 PkgConfig::IMAGES)
cohort_test(weights USES io)
cohort_test(pretrained USES io)
cohort_test(unknown_function USES io)
cohort_test(export USES io)
cohort_test(whole_model)
cohort_test(without_norm)
cohort_test(net_files)
cohort_test(predict_inputs USES data SOURCES ../data/fixtures.c ../data/commands.c
  LINKS HDF5::HDF5 PkgConfig::IMAGES)
cohort_test(explain)
target_compile_definitions(test_explain PRIVATE SANITIZED=$<BOOL:${COHORT_SANITIZE}>)
cohort_test(diagnose USES study SOURCES stripes.c)
cohort_test(recalibrate USES io SOURCES stripes.c)
foreach(name predict_masks study_masks)
  cohort_test(${name} USES run SOURCES patches.c ../data/fixtures.c
    LINKS HDF5::HDF5 PkgConfig::IMAGES)
endforeach()
target_compile_definitions(test_predict_masks PRIVATE SANITIZED=$<BOOL:${COHORT_SANITIZE}>)
