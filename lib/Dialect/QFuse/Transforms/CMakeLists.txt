qfuse_add_library(QFuseTransforms
  Decompose.cpp
  Driver/Fuse.cpp
  Driver/Graph.cpp
  Driver/Natives.cpp
  Driver/PatternSets.cpp
  Driver/Report.cpp
  Driver/Scope.cpp
  Driver/UserPatterns.cpp
  Driver/UserRewriter.cpp
  Folding/Evaluate.cpp
  Folding/Loops.cpp
  Folding/Rearrange.cpp
  PrintExtents.cpp
  LINK QFuseAnalysis QFuseDialect ${CMAKE_DL_LIBS})
qfuse_optimize_sources(Folding/Loops.cpp)

list(GET MLIR_INCLUDE_DIRS 0 mlir_include_dir)
configure_file(Driver/Paths.h.in Driver/Paths.h @ONLY)

# qfuse_add_fusions([PREFIX <prefix>] [SHARED <file>...])
# Builds the current folder. Name.td becomes Name.inc, unless it has a rule
# already, and Name.pdll becomes Name.pdll.inc. Name.cpp defines
# add<prefix>Name. A SHARED file only serves the others.
function(qfuse_add_fusions)
  cmake_parse_arguments(ARG "" PREFIX SHARED ${ARGN})
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    *.cpp *.pdll *.td)
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    _qfuse_generator_name(generator ${file})
    if(file MATCHES "\\.cpp$")
      target_sources(QFuseTransforms PRIVATE ${file})
    endif()
    if(file IN_LIST ARG_SHARED OR TARGET ${generator})
      continue()
    elseif(file MATCHES "\\.td$")
      qfuse_tablegen(${file} ${name}.inc -gen-rewriters)
    elseif(file MATCHES "\\.pdll$")
      qfuse_pdll(${file})
    else()
      set_property(TARGET QFuseTransforms APPEND_STRING PROPERTY FUSION_FILES
        "QFUSE_FUSION_FILE(${ARG_PREFIX}${name})\n")
    endif()
  endforeach()
endfunction()

qfuse_add_subdirectories()

get_target_property(fusion_files QFuseTransforms FUSION_FILES)
file(CONFIGURE OUTPUT FusionFiles.inc CONTENT "${fusion_files}")
