qfuse_add_library(QFuseTransforms
  Driver/Decompose.cpp
  Driver/Fuse.cpp
  Driver/Fusions.cpp
  Driver/Graph.cpp
  Driver/Literals.cpp
  Driver/Natives.cpp
  Driver/PatternSets.cpp
  Driver/Report.cpp
  Driver/Search.cpp
  Driver/UserKernels.cpp
  Driver/UserPatterns.cpp
  Driver/UserRewriter.cpp
  Driver/Work.cpp
  LINK QFuseNormalize ${CMAKE_DL_LIBS})

list(GET MLIR_INCLUDE_DIRS 0 mlir_include_dir)
configure_file(Driver/Paths.h.in Driver/Paths.h @ONLY)

# Builds the fusions in the current folder. Name.td becomes Name.inc, unless it
# has a rule already, and Name.pdll becomes Name.pdll.inc. Name.cpp defines
# addName.
function(qfuse_add_fusions)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    *.cpp *.pdll *.td)
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    _qfuse_generator_name(generator ${file})
    if(TARGET ${generator})
      continue()
    elseif(file MATCHES "\\.td$")
      qfuse_tablegen(${file} ${name}.inc -gen-rewriters)
    elseif(file MATCHES "\\.pdll$")
      qfuse_pdll(${file})
    else()
      target_sources(QFuseTransforms PRIVATE ${file})
      set_property(TARGET QFuseTransforms APPEND_STRING PROPERTY FUSION_FILES
        "QFUSE_FUSION_FILE(${name})\n")
    endif()
  endforeach()
endfunction()

qfuse_add_subdirectories()

get_target_property(fusion_files QFuseTransforms FUSION_FILES)
file(CONFIGURE OUTPUT FusionFiles.inc CONTENT "${fusion_files}")
