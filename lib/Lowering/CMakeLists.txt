qfuse_add_library(QFuseLowering
  Bufferize.cpp
  Conversions.cpp
  ExpandMath.cpp
  FinalizeLLVM.cpp
  FuseLoops.cpp
  InsertChecks.cpp
  Loops/LoopBody.cpp
  Loops/LoopNest.cpp
  Loops/OutlineLoops.cpp
  Loops/Row.cpp
  LowerAllocations.cpp
  PlanBuffers.cpp
  PropagateStatus.cpp
  SpillFarValues.cpp
  LINK QFuseRTDialect QFuseRTToFunc QFuseRTUtils QFuseToRT)
