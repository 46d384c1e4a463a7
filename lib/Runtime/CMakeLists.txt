# libQFuseRuntime.so links oneDNN and no LLVM. A folder with a CMakeLists.txt of
# its own adds to it with target_sources() and qfuse_add_isa_sources().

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

# qfuse_add_isa_sources(<name> <source>...)
# Compiles sources once for each instruction set, with QFUSE_ISA defined as the
# namespace to put them in: portable, and on x86-64 also avx2 and avx512.
function(qfuse_add_isa_sources name)
  set(isas portable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND isas avx2 avx512)
  endif()
  set(avx2_flags -mavx2 -mfma)
  set(avx512_flags -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  foreach(isa ${isas})
    add_library(${name}-${isa} OBJECT ${ARGN})
    target_compile_options(${name}-${isa} PRIVATE -O3 ${${isa}_flags})
    target_compile_definitions(${name}-${isa} PRIVATE QFUSE_ISA=${isa})
    qfuse_use_runtime_internals(${name}-${isa})
    target_sources(QFuseRuntime PRIVATE $<TARGET_OBJECTS:${name}-${isa}>)
  endforeach()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS
  Core/*.cpp Operands/*.cpp OneDNN/*.cpp Kernels/*.cpp)
add_library(QFuseRuntime SHARED ${sources})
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

file(GLOB simd_sources CONFIGURE_DEPENDS Simd/*.cpp)
qfuse_add_isa_sources(QFuseSimd ${simd_sources})

qfuse_add_subdirectories()
