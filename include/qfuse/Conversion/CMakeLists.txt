qfuse_tablegen(UpstreamPasses.td UpstreamPasses.h.inc "-gen-pass-decls -name Upstream")
qfuse_add_subdirectories()
