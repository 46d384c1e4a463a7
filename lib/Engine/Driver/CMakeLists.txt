qfuse_add_library(QFuseDriver
  CommandLine.cpp
  Contract.cpp
  Inputs.cpp
  Profile.cpp
  Run.cpp
  Verifier.cpp
  LINK QFuseEngine)
set_source_files_properties(CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS QFUSE_VERSION="${PROJECT_VERSION}")
