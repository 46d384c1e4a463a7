target_sources(QFuseRuntime PRIVATE
  Cache.cpp
  Executable.cpp
  Inputs.cpp
  Library.cpp
  Report.cpp)
target_link_libraries(QFuseRuntime PRIVATE
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
