qfuse_add_library(QFuseSupport
  Diagnostics.cpp
  FileCopy.cpp
  Files.cpp
  FileScan.cpp
  Formats.cpp
  Memory.cpp
  MLIRInput.cpp
  Nesting.cpp
  Tool.cpp)
set_source_files_properties(Memory.cpp PROPERTIES
  COMPILE_OPTIONS -fexceptions SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(Tool.cpp PROPERTIES
  COMPILE_DEFINITIONS QFUSE_VERSION="${PROJECT_VERSION}")
