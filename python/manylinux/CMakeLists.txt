# The extension once more, for Python's stable ABI, and the target that builds
# all that utils/wheel links.

get_target_property(sources QFusePython SOURCES)
list(TRANSFORM sources PREPEND ../ REGEX "^[^/]")
nanobind_add_module(QFusePythonStable NB_DOMAIN qfuse NB_SUPPRESS_WARNINGS
  BACKEND_MODULE nanobind_backend ${sources})
target_compile_definitions(QFusePythonStable PRIVATE QFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(QFusePythonStable PRIVATE QFuseCAPI)
target_include_directories(QFusePythonStable PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(QFusePythonStable PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

get_property(tools GLOBAL PROPERTY QFUSE_TOOLS)
add_custom_target(qfuse-wheel-parts)
add_dependencies(qfuse-wheel-parts QFusePythonStable QFuseProvider ${tools})
