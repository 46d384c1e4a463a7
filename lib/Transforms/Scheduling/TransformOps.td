//===- TransformOps.td - qfuse's pattern sets, as ops ------*- tablegen -*-===//

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"

class PatternsOp<string mnemonic> : Op<Transform_Dialect,
    "apply_patterns.qfuse." # mnemonic,
    [DeclareOpInterfaceMethods<PatternDescriptorOpInterface>]> {
  let cppNamespace = "::mlir::qfuse";
  let assemblyFormat = "attr-dict";
}

def ApplyNormalizationPatternsOp : PatternsOp<"normalize"> {
  let summary = "The patterns that bring primitives to their normal form";
}

def ApplyFusionPatternsOp : PatternsOp<"fuse"> {
  let summary = "The fusions of one phase, and the normalizations beside them";
  let arguments = (ins StrAttr:$phase, OptionalAttr<StrArrayAttr>:$disable);
  let assemblyFormat = "$phase (`disable` $disable^)? attr-dict";
  let hasVerifier = 1;
}

def ApplyDecompositionPatternsOp : PatternsOp<"decompose"> {
  let summary = "The pattern that turns fused ops back into primitives";
}
