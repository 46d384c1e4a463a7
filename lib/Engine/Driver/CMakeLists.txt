qfuse_add_library(QFuseDriver
  CommandLine.cpp
  Contract.cpp
  Inputs.cpp
  Profile.cpp
  Run.cpp
  Verifier.cpp
  LINK QFuseEngine)
