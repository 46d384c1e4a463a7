# The initial cache of a build that pip starts, which has had no utils/build to
# choose its compiler and find its oneDNN. Settings in CMAKE_ARGS win.

# As in utils/build.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../../cmake/llvm-major.txt major)
find_program(QFUSE_CLANG clang-${major})
find_program(QFUSE_CLANGXX clang++-${major})
find_program(QFUSE_LLD ld.lld-${major})
if(QFUSE_CLANG AND QFUSE_CLANGXX AND QFUSE_LLD)
  set(CMAKE_C_COMPILER ${QFUSE_CLANG} CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER ${QFUSE_CLANGXX} CACHE FILEPATH "")
  foreach(kind EXE SHARED MODULE)
    set(CMAKE_${kind}_LINKER_FLAGS -fuse-ld=lld CACHE STRING "")
  endforeach()
endif()
set(CMAKE_PROJECT_QFuse_INCLUDE ${CMAKE_CURRENT_LIST_DIR}/FetchOneDNN.cmake
  CACHE FILEPATH "")
