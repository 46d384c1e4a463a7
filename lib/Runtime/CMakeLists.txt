# libQFuseRuntime.so links oneDNN and no LLVM.

option(QFUSE_SANITIZE_RUNTIME "Build the runtime with ASan and UBSan" OFF)

find_package(Threads REQUIRED)

# Gives a target the flags and headers of the runtime's own code.
function(qfuse_use_runtime_internals target)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib/Runtime)
  target_compile_options(${target} PRIVATE
    -Wall -fvisibility=hidden -fvisibility-inlines-hidden -fno-math-errno)
  if(QFUSE_SANITIZE_RUNTIME)
    set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE ${sanitize} -O1 -g1)
    target_compile_definitions(${target} PRIVATE QFUSE_ADDRESS_SANITIZER)
    target_link_options(${target} PRIVATE ${sanitize})
  endif()
endfunction()

# qfuse_add_isa_objects(<name> <namespace> SOURCES <source>... FLAGS <flag>...)
# Compiles sources of Microkernels/ for one instruction set.
function(qfuse_add_isa_objects name namespace)
  cmake_parse_arguments(ARG "" "" "SOURCES;FLAGS" ${ARGN})
  list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/lib/Runtime/Microkernels/)
  add_library(${name} OBJECT ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE -O3 ${ARG_FLAGS})
  target_compile_definitions(${name} PRIVATE QFUSE_ISA=${namespace})
  qfuse_use_runtime_internals(${name})
  # A fused multiply-add in an integer epilogue would make results differ
  # between instruction sets.
  list(FILTER ARG_SOURCES INCLUDE REGEX "Bytes|Corrected|Finish|Vnni|Widened")
  set_source_files_properties(${ARG_SOURCES} PROPERTIES
    COMPILE_OPTIONS -ffp-contract=off)
endfunction()

# The sources that every instruction set has. The tests emulate some too.
set(QFUSE_SIMD_SOURCES
  Simd/BlockedF32.cpp
  Simd/BlockedPairs.cpp
  Simd/BlockedRows.cpp
  Simd/Bytes.cpp
  Simd/Decoder.cpp
  Simd/Elementwise.cpp
  Simd/Finish.cpp
  Simd/IntegerWinograd.cpp
  Simd/Matrices.cpp
  Simd/Norms.cpp
  Simd/Packing.cpp
  Simd/Picks.cpp
  Simd/ProductF32.cpp
  Simd/ProductWidened.cpp
  Simd/Rows.cpp
  Simd/Table.cpp
  Simd/Transpose.cpp
  Simd/Windows.cpp
  Simd/Winograd.cpp
  CACHE INTERNAL "")

qfuse_add_isa_objects(QFuseRuntime-portable portable SOURCES ${QFUSE_SIMD_SOURCES})
set(parts portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # VNNI and bf16 are written in assembly, and so need no flags of their own.
  qfuse_add_isa_objects(QFuseRuntime-avx2 avx2 FLAGS -mavx2 -mfma
    SOURCES ${QFUSE_SIMD_SOURCES} Avx2/CorrectedPacking.cpp Avx2/CorrectedProduct.cpp
      Avx2/Lookup.cpp)
  qfuse_add_isa_objects(QFuseRuntime-avx2-vnni avx2 FLAGS -mavx2 -mfma
    SOURCES Simd/BlockedVnni.cpp Simd/ProductVnni.cpp)
  qfuse_add_isa_objects(QFuseRuntime-avx512 avx512
    FLAGS -mfma -mprfchw -mavx512f -mavx512bw -mavx512dq -mavx512vl
    SOURCES ${QFUSE_SIMD_SOURCES} Simd/BlockedVnni.cpp Simd/ProductBF16.cpp
      Simd/ProductSplit.cpp Simd/ProductVnni.cpp)
  list(APPEND parts avx2 avx2-vnni avx512)
endif()

file(GLOB sources CONFIGURE_DEPENDS Core/*.cpp Microkernels/*.cpp Operands/*.cpp
  OneDNN/*.cpp Kernels/*.cpp Kernels/Blocked/*.cpp Kernels/Quantized/*.cpp)
list(FILTER sources EXCLUDE REGEX "Core/Cpuid.cpp$")
add_library(QFuseRuntime-common OBJECT ${sources})
target_compile_options(QFuseRuntime-common PRIVATE -O2)
qfuse_use_runtime_internals(QFuseRuntime-common)
target_link_libraries(QFuseRuntime-common PRIVATE DNNL::dnnl)
# Without the flag, each product of complex numbers is checked for NaN.
set_source_files_properties(Kernels/Fourier.cpp PROPERTIES
  COMPILE_OPTIONS "-fcx-limited-range;-isystem${QFUSE_KISSFFT_INCLUDE_DIR}")

list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:QFuseRuntime-\\0>")
add_library(QFuseRuntime SHARED Core/Cpuid.cpp
  $<TARGET_OBJECTS:QFuseRuntime-common> ${parts})
target_compile_options(QFuseRuntime PRIVATE -O2)
qfuse_use_runtime_internals(QFuseRuntime)
target_include_directories(QFuseRuntime INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(QFuseRuntime PRIVATE
  DNNL::dnnl Threads::Threads ${CMAKE_DL_LIBS})
# The library is never unloaded, because its workers may still be waiting.
target_link_options(QFuseRuntime PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
# GNU ld would check oneDNN against the compiler's libstdc++, which may be older
# than the one that it is loaded with.
target_link_options(QFuseRuntime INTERFACE
  $<BUILD_INTERFACE:LINKER:--allow-shlib-undefined>)
set_property(GLOBAL APPEND PROPERTY QFUSE_TEST_DEPENDENCIES QFuseRuntime)

qfuse_add_subdirectories()
