# A user of the installed package: every header must compile, and each target
# of the manual must link by itself.

cmake_minimum_required(VERSION 3.20)
project(Names LANGUAGES C CXX)

find_package(QFuse 0.1 REQUIRED)
foreach(target Plugin qfuse-compile qfuse-opt qfuse-quantize qfuse-run qfuse-translate)
  get_target_property(location QFuse::${target} LOCATION)
endforeach()

# MLIR's headers are slow to parse, so one source serves all programs. The
# linker drops the functions that a program's entry does not reach.
add_library(names OBJECT Names.cpp)
target_link_libraries(names PRIVATE QFuse::Dialect)
file(GLOB_RECURSE headers ${QFUSE_INCLUDE_DIRS}/*.h)
list(TRANSFORM headers PREPEND --include=)
target_compile_options(names PRIVATE -ffunction-sections -fdata-sections ${headers})

foreach(target InitAll Dialect ImportONNX UpstreamConversions Transforms Pipelines Runtime CAPI)
  add_executable(${target} $<TARGET_OBJECTS:names>)
  target_link_libraries(${target} PRIVATE QFuse::${target})
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--defsym=main=use${target})
endforeach()

# The headers' own static objects need MLIR, which a C program would not have.
target_link_libraries(Runtime PRIVATE MLIR LLVM)
target_link_libraries(CAPI PRIVATE MLIR LLVM)
