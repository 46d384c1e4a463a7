target_sources(QFuseRuntime PRIVATE
  Executable.cpp
  Inputs.cpp
  Library.cpp
  Report.cpp)
