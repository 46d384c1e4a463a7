//===- Host.td - The host's own dialect --------------------*- tablegen -*-===//

include "qfuse/Dialect/QFuse/IR/QFuseBase.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::host";
}

def Host_DoubleOp
    : Op<Host_Dialect, "double", [Pure, SameOperandsAndResultType]> {
  let summary = "Doubles each element";
  let arguments = (ins QFuse_FloatTensor:$input);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}
