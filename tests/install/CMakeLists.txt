cohort_test(install USES config)
target_compile_definitions(test_install PRIVATE CMAKE="${CMAKE_COMMAND}")
