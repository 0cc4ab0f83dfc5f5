cohort_test(cgroup USES core)
cohort_test(resources)
target_compile_definitions(test_resources PRIVATE SANITIZED=$<BOOL:${COHORT_SANITIZE}>)

add_library(fake-cgroup MODULE fake_cgroup.c)
target_link_libraries(fake-cgroup ${CMAKE_DL_LIBS})
target_compile_definitions(test_resources PRIVATE FAKE_CGROUP="$<TARGET_FILE:fake-cgroup>")
add_dependencies(test_resources fake-cgroup)
