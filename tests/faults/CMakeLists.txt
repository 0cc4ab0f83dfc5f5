cohort_test(signals SOURCES jobs.c)
cohort_test(faults SOURCES jobs.c)
cohort_test(memory)
cohort_test(limits USES data LINKS HDF5::HDF5 PkgConfig::IMAGES SOURCES ../data/fixtures.c)
target_compile_definitions(test_limits PRIVATE SANITIZED=$<BOOL:${COHORT_SANITIZE}>)

add_library(plain-file-system MODULE plain_file_system.c)
target_compile_definitions(test_faults PRIVATE PLAIN_FILE_SYSTEM="$<TARGET_FILE:plain-file-system>")
add_dependencies(test_faults plain-file-system)

add_test(NAME kills COMMAND ${CMAKE_SOURCE_DIR}/scripts/dev/kill-test.sh 10 3)
set_tests_properties(kills PROPERTIES TIMEOUT 600 ENVIRONMENT COHORT=$<TARGET_FILE:cohort>)
