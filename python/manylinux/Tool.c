//===- Tool.c - A tool of the wheel ---------------------------------------===//
//
// The tools' code lies in libQFuseCAPI.so, so that the wheel has one MLIR.
//
//===----------------------------------------------------------------------===//

int QFUSE_MAIN(int argc, char **argv);

int main(int argc, char **argv) { return QFUSE_MAIN(argc, argv); }
