# The cache's key holds a digest of the compiler's sources, so that no build
# runs the code of another, and the tools and the libraries of one share theirs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/include/* ${PROJECT_SOURCE_DIR}/lib/*)
list(FILTER sources INCLUDE REGEX "\\.(cpp|h|td|pdll)$")
list(FILTER sources EXCLUDE REGEX "/lib/(Runtime|Provider)/")
file(CONFIGURE OUTPUT sources.txt CONTENT "${sources}")
add_custom_command(OUTPUT SourceDigest.cpp
  COMMAND ${CMAKE_COMMAND} -DVERSION=${PROJECT_VERSION}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/SourceDigest.cmake
  DEPENDS SourceDigest.cmake ${CMAKE_CURRENT_BINARY_DIR}/sources.txt ${sources})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/SourceDigest.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

qfuse_add_library(QFuseEngine
  ${CMAKE_CURRENT_BINARY_DIR}/SourceDigest.cpp
  Budget.cpp
  Builtins.cpp
  Cache/Cache.cpp
  Cache/Entry.cpp
  Cache/Folder.cpp
  Cache/Key.cpp
  CodeGen.cpp
  Descriptor.cpp
  Errors.cpp
  Header.cpp
  JIT.cpp
  KernelLibraries.cpp
  Library.cpp
  Loader.cpp
  Outputs.cpp
  Source.cpp
  Stages.cpp
  WeightObject.cpp
  WeightStore.cpp
  LINK QFuseHost QFuseImportONNX QFuseInitAll ${CMAKE_DL_LIBS})
