qfuse_add_library(QFuseSupport
  Diagnostics.cpp
  Files.cpp
  Memory.cpp
  MLIRInput.cpp
  Nesting.cpp
  Tool.cpp)
set_source_files_properties(Memory.cpp PROPERTIES
  COMPILE_OPTIONS -fexceptions SKIP_PRECOMPILE_HEADERS ON)
