# A copy of the importer under ASan and UBSan, in a fuzzer and in the tools that
# its tests run. These need clang, and are built only on request.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  return()
endif()
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr
  -fno-sanitize-recover=all)

function(get_sources result target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  list(TRANSFORM sources PREPEND ${folder}/)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

get_sources(importer QFuseImportONNX)
get_sources(builder QFuseBuilder)
add_library(SanitizedImporter OBJECT EXCLUDE_FROM_ALL Options.cpp ${importer}
  ${builder})
add_dependencies(SanitizedImporter qfuse-headers)
target_compile_options(SanitizedImporter PRIVATE ${sanitizers}
  -fsanitize=fuzzer-no-link ${QFUSE_COMPILER_OPT} -gline-tables-only
  -fno-exceptions)
target_precompile_headers(SanitizedImporter PRIVATE
  ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
set_source_files_properties(Options.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(SanitizedImporter SYSTEM PUBLIC
  $<TARGET_PROPERTY:QFuseImportONNX,INCLUDE_DIRECTORIES>)
# Its objects come first in a link, so none is taken from the plain library.
target_link_libraries(SanitizedImporter PUBLIC QFuseImportONNX)
target_link_options(SanitizedImporter INTERFACE ${sanitizers})

add_executable(qfuse-onnx-fuzzer EXCLUDE_FROM_ALL ImportFuzzer.cpp)
target_link_libraries(qfuse-onnx-fuzzer PRIVATE SanitizedImporter)
target_link_options(qfuse-onnx-fuzzer PRIVATE -fsanitize=fuzzer)

foreach(tool qfuse-translate qfuse-run)
  get_sources(sources ${tool})
  get_target_property(libraries ${tool} LINK_LIBRARIES)
  add_executable(sanitized-${tool} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(sanitized-${tool} PRIVATE SanitizedImporter ${libraries})
  set_target_properties(sanitized-${tool} PROPERTIES OUTPUT_NAME ${tool}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
endforeach()
