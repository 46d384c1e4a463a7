find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(QFuseRuntimeTests OBJECT ${sources})
qfuse_use_runtime_internals(QFuseRuntimeTests)
target_compile_options(QFuseRuntimeTests PRIVATE -O1)
target_link_libraries(QFuseRuntimeTests PUBLIC GTest::gtest Threads::Threads)

add_executable(qfuse-runtime-test
  ${PROJECT_SOURCE_DIR}/lib/Runtime/Core/CpuQuota.cpp)
qfuse_use_runtime_internals(qfuse-runtime-test)
target_link_libraries(qfuse-runtime-test PRIVATE QFuseRuntimeTests QFuseRuntime)
set_property(GLOBAL APPEND PROPERTY QFUSE_TEST_DEPENDENCIES qfuse-runtime-test)

qfuse_add_subdirectories()
