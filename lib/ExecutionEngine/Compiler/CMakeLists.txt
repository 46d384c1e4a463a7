qfuse_add_library(QFuseExecutionEngine
  CodeGen.cpp
  Descriptor.cpp
  Header.cpp
  JIT.cpp
  Library.cpp
  Loader.cpp
  Source.cpp
  Stages.cpp
  WeightStore.cpp
  LINK QFuseHost QFuseImportONNX QFuseInitAll ${CMAKE_DL_LIBS})
