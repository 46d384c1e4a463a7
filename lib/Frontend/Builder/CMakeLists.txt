qfuse_add_library(QFuseBuilder
  Arithmetic.cpp
  Extents.cpp
  Folding.cpp
  Index.cpp
  Movement.cpp
  Rewriting.cpp
  ShapeTensors.cpp
  LINK QFuseDialect)
