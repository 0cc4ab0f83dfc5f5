cohort_test(python_examples)
cohort_test(c_example)

# The test compiles the example as the manual says. This target gives it the project's warnings,
# and clang-tidy its flags.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h NO_DEFAULT_PATH
  PATHS ${CMAKE_SOURCE_DIR}/.venv-onnxruntime/include/onnxruntime/core/session)
if(ONNXRUNTIME_INCLUDE_DIR)
  add_library(c-example OBJECT ../../examples/predict.c ../../examples/prepare.c)
  target_include_directories(c-example SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(c-example PRIVATE PkgConfig::JANSSON PkgConfig::IMAGES)
else()
  message(STATUS "The test c_example is disabled until scripts/install-onnxruntime.sh has run")
  set_tests_properties(c_example PROPERTIES DISABLED ON)
endif()
