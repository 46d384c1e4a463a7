# Finds MLIR, oneDNN and two header libraries, and names the remedy for one that is missing.

file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/llvm-major.txt major)
find_package(MLIR CONFIG QUIET HINTS /usr/lib/llvm-${major}/lib/cmake/mlir)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL major)
  message(FATAL_ERROR "qfuse needs MLIR ${major}. Run utils/build, or install "
    "libmlir-${major}-dev and mlir-${major}-tools and pass "
    "-DMLIR_DIR=<prefix>/lib/cmake/mlir.")
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

# The runtime writes JSON too, and may not link LLVM.
find_package(nlohmann_json 3.9 CONFIG QUIET)
if(NOT nlohmann_json_FOUND)
  message(FATAL_ERROR "qfuse needs nlohmann's JSON headers. Run utils/build, "
    "or install nlohmann-json3-dev.")
endif()

find_path(QFUSE_KISSFFT_INCLUDE_DIR kissfft.hh PATH_SUFFIXES kissfft)
if(NOT QFUSE_KISSFFT_INCLUDE_DIR)
  message(FATAL_ERROR "qfuse needs KISS FFT's C++ header. Run utils/build, or "
    "install libkissfft-dev.")
endif()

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
