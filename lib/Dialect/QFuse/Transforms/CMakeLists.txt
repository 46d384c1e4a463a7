qfuse_add_library(QFuseTransforms
  Decompose.cpp
  Driver/Fuse.cpp
  Driver/Graph.cpp
  Driver/Natives.cpp
  Driver/PatternSets.cpp
  Driver/Report.cpp
  Driver/Scope.cpp
  Driver/UserPatterns.cpp
  Folding/Evaluate.cpp
  Folding/Loops.cpp
  Folding/Rearrange.cpp
  PrintExtents.cpp
  LINK QFuseAnalysis QFuseDialect ${CMAKE_DL_LIBS})
qfuse_optimize_sources(Folding/Loops.cpp)

list(GET MLIR_INCLUDE_DIRS 0 mlir_include_dir)
configure_file(Driver/Paths.h.in Driver/Paths.h @ONLY)

qfuse_add_subdirectories()
