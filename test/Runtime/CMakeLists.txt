file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(qfuse-runtime-test ${sources}
  ${PROJECT_SOURCE_DIR}/lib/Runtime/Core/CpuQuota.cpp)
qfuse_use_runtime_internals(qfuse-runtime-test)
target_compile_options(qfuse-runtime-test PRIVATE -O1)
find_package(Threads REQUIRED)
target_link_libraries(qfuse-runtime-test PRIVATE
  QFuseRuntime GTest::gtest Threads::Threads)
set_property(GLOBAL APPEND PROPERTY QFUSE_TEST_DEPENDENCIES qfuse-runtime-test)
qfuse_add_subdirectories()
