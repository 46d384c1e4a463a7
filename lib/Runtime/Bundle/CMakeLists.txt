# Hosts such as Python and mlir-runner load the system's libstdc++ before the
# runtime, and oneDNN may need a newer one. So the runtime finds a copy of
# oneDNN that names a private libstdc++.

find_package(Python QUIET COMPONENTS Interpreter)
find_program(QFUSE_PATCHELF patchelf)
if(NOT Python_FOUND OR NOT QFUSE_PATCHELF)
  message(WARNING "Without Python and patchelf, the runtime loads only in "
    "hosts whose libstdc++ is new enough for oneDNN.")
  return()
endif()

set(bundle ${PROJECT_SOURCE_DIR}/python/cmake/bundle.py)
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/qfuse)
get_target_property(onednn DNNL::dnnl LOCATION)
add_custom_command(OUTPUT onednn.stamp
  COMMAND ${Python_EXECUTABLE} ${bundle} ${folder} --onednn ${onednn}
  COMMAND ${CMAKE_COMMAND} -E touch onednn.stamp
  DEPENDS ${bundle} ${onednn}
  COMMENT "Bundling oneDNN")
add_custom_target(qfuse-onednn DEPENDS onednn.stamp)
add_dependencies(QFuseRuntime qfuse-onednn)
set_property(TARGET QFuseRuntime PROPERTY BUILD_RPATH ${folder}/lib)
