target_sources(QFuseTransforms PRIVATE Fusions.cpp)
