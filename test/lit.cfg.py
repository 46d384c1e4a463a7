import os

import lit.formats

config.name = "qfuse"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.qfuse_build_dir, "test")

tools = [os.path.join(config.qfuse_build_dir, "bin"), config.llvm_tools_dir]
config.environment["PATH"] = os.pathsep.join([*tools, os.environ["PATH"]])
config.environment["QFUSE_REQUIRE_CONVERGENCE"] = "1"
config.substitutions += [
    ("%qfuse_source", config.qfuse_source_dir),
    ("%qfuse_lib", os.path.join(config.qfuse_build_dir, "lib")),
    ("%llvm_lib", config.llvm_lib_dir),
    ("%llvm_include", config.llvm_include_dir),
    ("%dnnl_lib", config.dnnl_lib_dir),
]
