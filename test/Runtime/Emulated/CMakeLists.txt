# The same tests, on a runtime that takes the processor to have AVX-512, VNNI,
# bf16 and AMX. Their kernels are compiled at their own width for AVX2, with plain
# arithmetic for the instructions that it lacks. That tests their logic, and
# says nothing of their speed.
if(NOT TARGET QFuseRuntime-avx2)
  return()
endif()

set(flags -O1 -mavx2 -mfma -Wno-psabi -DQFUSE_EMULATE)
qfuse_add_isa_objects(QFuseEmulated-avx512 avx512 FLAGS ${flags} -DQFUSE_LANES=16
  SOURCES ${QFUSE_SIMD_SOURCES} Simd/BlockedVnni.cpp Simd/ProductBF16.cpp
    Simd/ProductSplit.cpp Simd/ProductVnni.cpp)
qfuse_add_isa_objects(QFuseEmulated-avx2-vnni avx2 FLAGS ${flags}
  SOURCES Simd/BlockedVnni.cpp Simd/ProductVnni.cpp)

add_executable(qfuse-runtime-test-emulated Cpuid.cpp)
qfuse_use_runtime_internals(qfuse-runtime-test-emulated)
target_link_libraries(qfuse-runtime-test-emulated PRIVATE
  QFuseRuntimeTests QFuseRuntime-common QFuseRuntime-portable QFuseRuntime-avx2
  QFuseEmulated-avx2-vnni QFuseEmulated-avx512 DNNL::dnnl ${CMAKE_DL_LIBS})
target_link_options(qfuse-runtime-test-emulated PRIVATE
  LINKER:--allow-shlib-undefined)
set_property(GLOBAL APPEND PROPERTY QFUSE_TEST_DEPENDENCIES
  qfuse-runtime-test-emulated)
