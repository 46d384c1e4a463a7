# The Python package. It is importable from build/python, and the install
# component "python" is the wheel's contents.

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
find_program(QFUSE_PATCHELF patchelf)
if(NOT nanobind_FOUND OR NOT QFUSE_PATCHELF)
  set(severity STATUS)
  if(SKBUILD)
    set(severity FATAL_ERROR)
  endif()
  message(${severity} "The Python package is not built: it needs Python's "
    "headers, nanobind and patchelf. utils/build installs them.")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/qfuse)

nanobind_add_module(QFusePython NB_DOMAIN qfuse NB_SUPPRESS_WARNINGS
  Calls.cpp Native.cpp)
target_compile_options(QFusePython PRIVATE -Wall)
target_compile_definitions(QFusePython PRIVATE QFUSE_VERSION="${PROJECT_VERSION}")
target_include_directories(QFusePython PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(QFusePython PRIVATE QFuseCAPI ${CMAKE_DL_LIBS})
set_target_properties(QFusePython PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB sources CONFIGURE_DEPENDS qfuse/*.py qfuse/*.pyi qfuse/py.typed)
file(GLOB subpackages CONFIGURE_DEPENDS qfuse/*/__init__.py)
list(TRANSFORM subpackages REPLACE "/__init__.py$" "")
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
foreach(source ${sources} ${subpackages})
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# A tool that is the function `main` of a module. pyproject.toml lists it too.
function(add_python_tool name module)
  configure_file(cmake/tool.sh.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} @ONLY)
endfunction()
add_python_tool(qfuse-generate qfuse._generate_tool)
add_python_tool(qfuse-import-stablehlo qfuse._stablehlo.tool)

add_custom_target(qfuse-python ALL)
add_dependencies(qfuse-python QFusePython)
if(TARGET QFuseProvider)
  add_dependencies(qfuse-python QFuseProvider)
  set(plugins "\"$<TARGET_FILE:QFuseProvider>\"")
endif()

if(SKBUILD)
  set(bundle ${CMAKE_CURRENT_SOURCE_DIR}/cmake/bundle.py)
  get_target_property(onednn DNNL::dnnl LOCATION)
  get_property(tools GLOBAL PROPERTY QFUSE_TOOLS)
  add_dependencies(qfuse-python ${tools})
  list(TRANSFORM tools REPLACE ".+" "\"$<TARGET_FILE:\\0>\"")
  list(JOIN tools " " tools)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    \"${Python_EXECUTABLE}\" \"${bundle}\" \"\${CMAKE_INSTALL_PREFIX}/qfuse\"
    --onednn \"${onednn}\" --extension \"$<TARGET_FILE:QFusePython>\"
    --plugins ${plugins} --tools ${tools})" COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/qfuse-c
    DESTINATION qfuse/include COMPONENT python)
endif()

# Only nanobind 3 can build one extension for every Python from 3.10.
if(COMMAND nanobind_add_backend AND TARGET QFuseProvider AND NOT SKBUILD)
  add_subdirectory(manylinux EXCLUDE_FROM_ALL)
endif()
