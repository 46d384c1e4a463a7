cmake_minimum_required(VERSION 3.20)
project(QFuse VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(QFUSE_INCLUDE_TESTS "Add the check-qfuse target" ON)
set(QFUSE_COMPILER_OPT "-O1" CACHE STRING
  "Optimization flag for the compiler's passes; the runtime does not use it")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(QFuseDependencies)
include(AddQFuse)

add_subdirectory(include)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python)
add_subdirectory(benchmarks/kernels)
if(QFUSE_INCLUDE_TESTS)
  add_subdirectory(test)
endif()
include(QFuseInstall)

add_custom_target(qfuse-docs
  COMMAND ${CMAKE_COMMAND} -E env "PATH=${LLVM_TOOLS_BINARY_DIR}:$ENV{PATH}"
    python3 ${PROJECT_SOURCE_DIR}/utils/generate_docs.py ${LLVM_INCLUDE_DIR})
