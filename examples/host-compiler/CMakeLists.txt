cmake_minimum_required(VERSION 3.20)
project(HostCompiler LANGUAGES C CXX)

find_package(QFuse 0.1 REQUIRED)

# QFuse has found MLIR.
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${QFUSE_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS}
  ${CMAKE_CURRENT_BINARY_DIR})

set(LLVM_TARGET_DEFINITIONS Host.td)
mlir_tablegen(HostDialect.h.inc -gen-dialect-decls -dialect=host)
mlir_tablegen(HostDialect.cpp.inc -gen-dialect-defs -dialect=host)
mlir_tablegen(HostOps.h.inc -gen-op-decls)
mlir_tablegen(HostOps.cpp.inc -gen-op-defs)

add_executable(host-compiler host-compiler.cpp ${TABLEGEN_OUTPUT})
target_link_libraries(host-compiler PRIVATE QFuse::InitAll QFuse::Pipelines)
