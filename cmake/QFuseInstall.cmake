# Install rules and the package that find_package(QFuse) reads. The installed
# tree can be moved, and needs neither the sources nor the build folder.

if(SKBUILD)
  # The wheel has rules of its own.
  return()
endif()
include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY QFUSE_LIBRARIES)
get_property(tools GLOBAL PROPERTY QFUSE_TOOLS)
set(c_libraries QFuseRuntime QFuseCAPI)
foreach(target ${libraries} ${c_libraries} QFusePlugin)
  string(REGEX REPLACE "^QFuse" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
endforeach()

# The runtime's private copy of oneDNN comes along, if the build made one.
if(TARGET qfuse-onednn)
  install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/qfuse TYPE LIB
    USE_SOURCE_PERMISSIONS)
  set(runtime_path $ORIGIN/qfuse/lib)
  set(other_paths ${LLVM_LIBRARY_DIR})
else()
  set(runtime_path ${QFUSE_DNNL_LIBRARY_DIR})
  set(other_paths ${QFUSE_DNNL_LIBRARY_DIR} ${LLVM_LIBRARY_DIR})
endif()
file(RELATIVE_PATH bin_to_lib
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET ${tools} PROPERTY
  INSTALL_RPATH $ORIGIN/${bin_to_lib} ${other_paths})
set_property(TARGET ${c_libraries} QFusePlugin PROPERTY
  INSTALL_RPATH $ORIGIN ${other_paths})
set_property(TARGET QFuseRuntime PROPERTY INSTALL_RPATH ${runtime_path})

if(TARGET QFuseProvider)
  set_property(TARGET QFuseProvider PROPERTY INSTALL_RPATH $ORIGIN ${other_paths})
  install(TARGETS QFuseProvider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(TARGETS ${c_libraries} EXPORT QFuseRuntimeTargets)
install(TARGETS ${libraries} ${tools} QFusePlugin EXPORT QFuseCompilerTargets
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/
  TYPE INCLUDE FILES_MATCHING
  PATTERN *.h PATTERN *.h.inc PATTERN *.td PATTERN *.pdll
  PATTERN CMakeFiles EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE
  DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/qfuse)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/QFuse)
foreach(set Runtime Compiler)
  install(EXPORT QFuse${set}Targets NAMESPACE QFuse:: DESTINATION ${package_dir})
endforeach()
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/QFuseConfig.cmake.in
  package/QFuseConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/QFuseConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
