cohort_test(kernel_sets USES io SOURCES ../train/runs.c)
target_compile_definitions(test_kernel_sets PRIVATE
  PROGRAM="$<IF:$<BOOL:${COHORT_SANITIZE}>,cohort-checked,cohort>")
if(NOT COHORT_SANITIZE)
  add_dependencies(test_kernel_sets cohort)
  return()
endif()

# cohort-checked is cohort with the sanitized kernels below.
add_executable(cohort-checked $<TARGET_OBJECTS:cohort> $<TARGET_OBJECTS:mpi-leaks>)
target_link_libraries(cohort-checked cli)
set_target_properties(cohort-checked PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_dependencies(test_kernel_sets cohort-checked)

# The AVX2 and AVX-512 sets in `core` are never sanitized. These copies are, and a program that is
# given them as objects takes them in place of the library's.
cohort_x86_kernel_sets(test_kernels "")
cohort_x86_kernel_sets(test_kernels-f64 -f64)
get_target_property(objects test_kernels SOURCES)
list(FILTER objects INCLUDE REGEX TARGET_OBJECTS)
target_sources(cohort-checked PRIVATE ${objects})
