//===- LayerEnums.td - The kinds of recurrent layer --------*- tablegen -*-===//

#ifndef QFUSE_LAYER_ENUMS_TD
#define QFUSE_LAYER_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::mlir::qfuse" in {

def QFuse_CellKind : I32EnumAttr<"CellKind", "recurrent cell", [
  I32EnumAttrCase<"Rnn", 0, "rnn">,
  I32EnumAttrCase<"Gru", 1, "gru">,
  I32EnumAttrCase<"GruResetAfter", 2, "gru_reset_after">,
  I32EnumAttrCase<"Lstm", 3, "lstm">]>;

def QFuse_TimeOrder : I32EnumAttr<"TimeOrder", "order of time steps", [
  I32EnumAttrCase<"Forward", 0, "forward">,
  I32EnumAttrCase<"Reverse", 1, "reverse">,
  I32EnumAttrCase<"Bidirectional", 2, "bidirectional">]>;

}

#endif // QFUSE_LAYER_ENUMS_TD
