# qfuse-onnx-fuzzer holds its own, instrumented copy of the importer. It needs
# clang, and is built only on request.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  return()
endif()

get_target_property(folder QFuseImportONNX SOURCE_DIR)
get_target_property(sources QFuseImportONNX SOURCES)
get_target_property(libraries QFuseImportONNX LINK_LIBRARIES)
list(FILTER sources INCLUDE REGEX "\\.cpp$")
list(TRANSFORM sources PREPEND ${folder}/)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr
  -fno-sanitize-recover=all)

add_executable(qfuse-onnx-fuzzer EXCLUDE_FROM_ALL ImportFuzzer.cpp ${sources})
add_dependencies(qfuse-onnx-fuzzer qfuse-headers)
target_compile_options(qfuse-onnx-fuzzer PRIVATE ${sanitizers}
  ${QFUSE_COMPILER_OPT} -gline-tables-only -fno-exceptions)
target_link_options(qfuse-onnx-fuzzer PRIVATE ${sanitizers})
target_link_libraries(qfuse-onnx-fuzzer PRIVATE ${libraries})
target_include_directories(qfuse-onnx-fuzzer SYSTEM PRIVATE
  $<TARGET_PROPERTY:QFuseImportONNX,INCLUDE_DIRECTORIES>)
