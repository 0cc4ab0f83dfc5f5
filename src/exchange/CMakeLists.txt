# The ONNX encoder, which protobuf-c generates from onnx.proto.
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC NAMES protoc-c protoc REQUIRED)
add_custom_command(OUTPUT onnx.pb-c.c onnx.pb-c.h
  COMMAND ${PROTOC} --c_out=. --proto_path=${CMAKE_CURRENT_SOURCE_DIR} onnx.proto
  DEPENDS onnx.proto VERBATIM)
add_library(onnx-messages STATIC ${CMAKE_CURRENT_BINARY_DIR}/onnx.pb-c.c)
target_include_directories(onnx-messages SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(onnx-messages PUBLIC PkgConfig::PROTOBUF_C)

cohort_folder(exchange USES config models data io core LINKS PkgConfig::JANSSON onnx-messages)
