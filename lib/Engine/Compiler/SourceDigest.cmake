# Writes SourceDigest.cpp, for the files that sources.txt lists.

file(READ sources.txt sources)
set(digest "")
foreach(source ${sources})
  file(SHA256 ${source} next)
  string(SHA256 digest ${digest}${next})
endforeach()
file(WRITE SourceDigest.cpp "namespace mlir::qfuse::cache {
const char *getBuild() { return \"${VERSION} ${digest}\"; }
}
")
