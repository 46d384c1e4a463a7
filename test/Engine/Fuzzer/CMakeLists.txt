# qfuse-npy-fuzzer holds its own, instrumented copy of the reader. It needs
# clang, and is built only on request.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  return()
endif()

set(sources Npy.cpp Npz.cpp Tensor.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/lib/Engine/Host/)
get_target_property(libraries QFuseHost LINK_LIBRARIES)
set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr
  -fno-sanitize-recover=all -O1 -gline-tables-only)

add_executable(qfuse-npy-fuzzer EXCLUDE_FROM_ALL NpyFuzzer.cpp ${sources})
target_compile_options(qfuse-npy-fuzzer PRIVATE ${flags} -fno-exceptions)
target_link_options(qfuse-npy-fuzzer PRIVATE ${flags})
target_link_libraries(qfuse-npy-fuzzer PRIVATE ${libraries})
target_include_directories(qfuse-npy-fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(qfuse-npy-fuzzer SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
