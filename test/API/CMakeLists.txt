add_executable(qfuse-api-test APITest.cpp)
qfuse_use_mlir(qfuse-api-test)
target_compile_options(qfuse-api-test PRIVATE -fPIC)
set_target_properties(qfuse-api-test PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_link_libraries(qfuse-api-test PRIVATE
  QFuseImportONNX QFuseInitAll GTest::gtest_main)
set_property(GLOBAL APPEND PROPERTY QFUSE_TEST_DEPENDENCIES qfuse-api-test)
