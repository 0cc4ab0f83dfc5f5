cohort_test(install USES config)
target_compile_definitions(test_install PRIVATE CMAKE="${CMAKE_COMMAND}")

# Every folder below cli, whole, as one shared object.
get_property(folders GLOBAL PROPERTY COHORT_FOLDERS)
file(GENERATE OUTPUT empty.c CONTENT "")
add_library(cohort-library SHARED empty.c)
list(TRANSFORM folders REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
target_link_options(cohort-library PRIVATE -Wl,--no-undefined,--whole-archive ${archives} -Wl,--no-whole-archive)
target_link_libraries(cohort-library PRIVATE ${folders})
cohort_test(library)
target_compile_definitions(test_library PRIVATE LIBRARY="$<TARGET_FILE:cohort-library>")
add_dependencies(test_library cohort-library)
