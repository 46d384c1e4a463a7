find_package(GTest REQUIRED)

qfuse_add_subdirectories()

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

find_program(QFUSE_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR})
add_custom_target(check-qfuse
  COMMAND ${QFUSE_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  USES_TERMINAL)
get_property(tools GLOBAL PROPERTY QFUSE_TOOLS)
get_property(test_dependencies GLOBAL PROPERTY QFUSE_TEST_DEPENDENCIES)
add_dependencies(check-qfuse qfuse-headers ${tools} ${test_dependencies})
