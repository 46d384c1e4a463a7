# Finds the oneDNN that utils/build installed. pip's own clone has none, so there
# a conda client installs it into the build folder.

find_package(dnnl 3 CONFIG QUIET
  HINTS $ENV{QFUSE_DEPS}/onednn ${PROJECT_SOURCE_DIR}/.deps/onednn)
find_program(QFUSE_CONDA NAMES micromamba mamba conda)
if(NOT dnnl_FOUND AND QFUSE_CONDA)
  message(STATUS "Installing oneDNN from conda-forge")
  execute_process(COMMAND_ERROR_IS_FATAL ANY OUTPUT_QUIET
    COMMAND ${QFUSE_CONDA} create -q -y -p ${PROJECT_BINARY_DIR}/onednn
      --override-channels -c conda-forge onednn=3.13.*=threadpool*)
  set(dnnl_DIR ${PROJECT_BINARY_DIR}/onednn/lib/cmake/dnnl CACHE PATH "" FORCE)
endif()

# The same goes for the headers that the execution provider needs.
if(QFUSE_CONDA AND NOT QFUSE_ONNXRUNTIME_INCLUDE_DIR
    AND NOT EXISTS $ENV{QFUSE_DEPS}/onnxruntime
    AND NOT EXISTS ${PROJECT_SOURCE_DIR}/.deps/onnxruntime)
  message(STATUS "Installing ONNX Runtime's headers from conda-forge")
  execute_process(COMMAND_ERROR_IS_FATAL ANY OUTPUT_QUIET
    COMMAND ${QFUSE_CONDA} create -q -y -p ${PROJECT_BINARY_DIR}/onnxruntime
      --no-deps --override-channels -c conda-forge onnxruntime-cpp=1.24.*=*cpu)
  list(APPEND CMAKE_PREFIX_PATH ${PROJECT_BINARY_DIR}/onnxruntime)
endif()
