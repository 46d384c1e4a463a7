add_executable(qfuse-kernel-benchmark EXCLUDE_FROM_ALL KernelBenchmark.cpp)
target_compile_options(qfuse-kernel-benchmark PRIVATE -Wall -O1)
target_link_libraries(qfuse-kernel-benchmark PRIVATE QFuseRuntime)
