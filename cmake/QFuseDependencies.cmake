# Finds MLIR and oneDNN, and names the remedy for one that is missing.

find_package(MLIR CONFIG QUIET HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "qfuse needs MLIR 22. Run utils/build, or install "
    "libmlir-22-dev and mlir-22-tools and pass -DMLIR_DIR=<prefix>/lib/cmake/mlir.")
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

find_package(dnnl 3 CONFIG QUIET)
if(NOT DNNL_CPU_RUNTIME STREQUAL THREADPOOL)
  message(FATAL_ERROR "qfuse needs oneDNN 3, built with "
    "ONEDNN_CPU_RUNTIME=THREADPOOL. Run utils/build, or install conda-forge's "
    "'onednn=3.*=threadpool*' and pass -Ddnnl_DIR=<prefix>/lib/cmake/dnnl.")
endif()

# conda-forge's oneDNN needs the libstdc++ that lies beside it, so every binary
# looks there first.
get_target_property(dnnl_library DNNL::dnnl LOCATION)
get_filename_component(QFUSE_DNNL_LIBRARY_DIR ${dnnl_library} DIRECTORY)
set(CMAKE_BUILD_RPATH ${QFUSE_DNNL_LIBRARY_DIR})
add_link_options("LINKER:-rpath-link,${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/qfuse/lib:${QFUSE_DNNL_LIBRARY_DIR}")
