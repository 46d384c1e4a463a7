target_sources(QFuseRuntime PRIVATE
  Attention.cpp
  Binary.cpp
  Conv.cpp
  MatMul.cpp
  OneDNN.cpp
  Operands.cpp
  Product.cpp
  Results.cpp
  Weights.cpp
  Winograd.cpp)

# A fused multiply-add would make results differ between instruction sets.
add_compile_options(-ffp-contract=off)
qfuse_add_isa_sources(QFuseInt8
  Simd/Epilogues.cpp Simd/Products.cpp Simd/Winograd.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_library(QFuseInt8Narrow OBJECT
    Avx2/NarrowPacking.cpp Avx2/NarrowProduct.cpp)
  target_compile_options(QFuseInt8Narrow PRIVATE -O3 -mavx2)
  qfuse_use_runtime_internals(QFuseInt8Narrow)
  target_sources(QFuseRuntime PRIVATE $<TARGET_OBJECTS:QFuseInt8Narrow>)
endif()
