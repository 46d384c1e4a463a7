qfuse_add_library(QFuseEngine
  Budget.cpp
  Builtins.cpp
  CodeGen.cpp
  Descriptor.cpp
  Errors.cpp
  Header.cpp
  JIT.cpp
  Library.cpp
  Loader.cpp
  Source.cpp
  Stages.cpp
  WeightObject.cpp
  WeightStore.cpp
  LINK QFuseHost QFuseImportONNX QFuseInitAll ${CMAKE_DL_LIBS})
