# The functions that every folder of the project declares its targets with.

# Adds each child folder that has a CMakeLists.txt, at any depth, without
# descending into one that does.
function(qfuse_add_subdirectories)
  set(parent ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  list(GET parent -1 parent)
  file(GLOB children CONFIGURE_DEPENDS LIST_DIRECTORIES true ${parent}/*)
  foreach(child ${children})
    if(EXISTS ${child}/CMakeLists.txt)
      add_subdirectory(${child})
    elseif(IS_DIRECTORY ${child})
      qfuse_add_subdirectories(${child})
    endif()
  endforeach()
endfunction()

# Builds every generated header. Compiler targets depend on it.
add_custom_target(qfuse-headers)

# qfuse_tablegen(<file.td> <output> <flags> [<output> <flags>]...)
function(qfuse_tablegen definitions)
  set(LLVM_TARGET_DEFINITIONS ${definitions})
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs output flags)
    separate_arguments(flags)
    mlir_tablegen(${output} ${flags}
      EXTRA_INCLUDES ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib
        ${MLIR_INCLUDE_DIRS})
  endwhile()
  _qfuse_add_generated(${definitions} ${TABLEGEN_OUTPUT})
endfunction()

# Compiles <name>.pdll to <name>.pdll.inc.
function(qfuse_pdll patterns)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${patterns}.inc)
  set(includes ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
    ${MLIR_INCLUDE_DIRS})
  list(TRANSFORM includes PREPEND -I)
  add_custom_command(OUTPUT ${output}
    COMMAND ${MLIR_PDLL_TABLEGEN_EXE} -x=cpp ${includes} --write-if-changed
      ${CMAKE_CURRENT_SOURCE_DIR}/${patterns} -o ${output} -d ${output}.d
    DEPENDS ${patterns}
    DEPFILE ${output}.d)
  _qfuse_add_generated(${patterns} ${output})
endfunction()

function(_qfuse_generator_name result source)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}
    ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  set(${result} ${name} PARENT_SCOPE)
endfunction()

function(_qfuse_add_generated source)
  _qfuse_generator_name(name ${source})
  add_custom_target(${name} DEPENDS ${ARGN})
  add_dependencies(qfuse-headers ${name})
endfunction()

# Gives a target the flags and headers of code that uses MLIR.
function(qfuse_use_mlir target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(${target} SYSTEM PUBLIC
    $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
    $<BUILD_INTERFACE:${MLIR_INCLUDE_DIRS}>
    $<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS}>)
  # Headers that are not installed lie beside their source.
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/lib)
  target_compile_options(${target} PRIVATE -Wall -fno-exceptions
    -fvisibility-inlines-hidden ${QFUSE_COMPILER_OPT})
  target_link_libraries(${target} PUBLIC MLIR LLVM)
  if(NOT target STREQUAL QFusePCH)
    add_dependencies(${target} qfuse-headers)
    target_precompile_headers(${target} REUSE_FROM QFusePCH)
  endif()
endfunction()

# Parsing upstream's headers is most of a translation unit's cost.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pch.cpp CONTENT "")
add_library(QFusePCH OBJECT ${PROJECT_BINARY_DIR}/pch.cpp)
qfuse_use_mlir(QFusePCH)
target_precompile_headers(QFusePCH PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

# qfuse_add_library(<name> <source>... [LINK <library>...])
# A static library of the compiler, installed with the package.
function(qfuse_add_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  qfuse_use_mlir(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  set_property(GLOBAL APPEND PROPERTY QFUSE_LIBRARIES ${name})
endfunction()

# qfuse_add_tool(<name> <source>... [LINK <library>...])
function(qfuse_add_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  qfuse_use_mlir(${name})
  target_compile_options(${name} PRIVATE -fPIC)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  set_property(GLOBAL APPEND PROPERTY QFUSE_TOOLS ${name})
endfunction()

# Marks sources that loop over weights: always optimized, which rules out the
# precompiled header.
function(qfuse_optimize_sources)
  set_source_files_properties(${ARGN} PROPERTIES
    COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
endfunction()
