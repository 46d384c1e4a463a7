qfuse_add_library(QFuseRaising
  ArithmeticDetours.cpp
  Driver.cpp
  LayerDetours.cpp
  QuantizationDetours.cpp
  Raiser.cpp
  ViewDetours.cpp
  LINK QFuseTransforms)
