pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test-support STATIC ${support_sources})
target_include_directories(test-support PUBLIC .)
target_link_libraries(test-support PUBLIC real PkgConfig::CMOCKA PkgConfig::JANSSON)
target_compile_definitions(test-support PUBLIC CMOCKA_DISABLE_DEPRECTATION_WARNINGS # cmocka 1 or 2
  SOURCE_DIR="${CMAKE_SOURCE_DIR}" BUILD_DIR="${CMAKE_BINARY_DIR}")

# Builds test_NAME.c, with the helpers in SOURCES, against the folders in USES: in float, or in
# double with F64, or in BOTH.
function(cohort_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "F64;BOTH" "" "USES;LINKS;SOURCES")
  foreach(suffix "" -f64)
    if(arg_BOTH OR (arg_F64 AND suffix) OR (NOT arg_F64 AND NOT suffix))
      list(TRANSFORM arg_USES APPEND "${suffix}" OUTPUT_VARIABLE uses)
      add_executable(test_${name}${suffix} test_${name}.c ${arg_SOURCES})
      target_link_libraries(test_${name}${suffix} test-support real${suffix} ${uses} ${arg_LINKS})
      add_test(NAME ${name}${suffix} COMMAND test_${name}${suffix})
      set_tests_properties(${name}${suffix} PROPERTIES TIMEOUT 600)
    endif()
  endforeach()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
