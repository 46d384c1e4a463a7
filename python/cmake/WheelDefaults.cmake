# The initial cache of a build that pip starts, which has had no utils/build to
# choose its compiler and find its oneDNN. Settings in CMAKE_ARGS win.

# As in utils/build.
find_program(QFUSE_CLANG clang-22)
find_program(QFUSE_CLANGXX clang++-22)
find_program(QFUSE_LLD ld.lld-22)
if(QFUSE_CLANG AND QFUSE_CLANGXX AND QFUSE_LLD)
  set(CMAKE_C_COMPILER ${QFUSE_CLANG} CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER ${QFUSE_CLANGXX} CACHE FILEPATH "")
  foreach(kind EXE SHARED MODULE)
    set(CMAKE_${kind}_LINKER_FLAGS -fuse-ld=lld CACHE STRING "")
  endforeach()
endif()
set(CMAKE_PROJECT_QFuse_INCLUDE ${CMAKE_CURRENT_LIST_DIR}/FetchOneDNN.cmake
  CACHE FILEPATH "")
