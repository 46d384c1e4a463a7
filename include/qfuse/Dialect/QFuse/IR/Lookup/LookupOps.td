//===- LookupOps.td - Functions of one byte ----------------*- tablegen -*-===//

#ifndef QFUSE_LOOKUP_OPS_TD
#define QFUSE_LOOKUP_OPS_TD

include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"

def QFuse_QuantizedLookupOp : QFuse_FusedOp<"quantized_lookup", [], [],
    "::mlir::getElementTypeOrSelf(adaptor.getTable())"> {
  let summary = "Elementwise function of an 8-bit tensor, as a table";
  let description = [{
    Applies an activation to quantized values, or changes their scale, with no
    arithmetic: each element becomes its entry in `table`.

    The table has 256 entries, in the order of the elements' bits. For `i8`, 0
    to 127 thus come before -128 to -1.

    ```mlir
    %0 = qfuse.quantized_lookup %x, %table
        : (tensor<?x8xi8>, tensor<256xui8>) -> tensor<?x8xui8>
    ```
  }];
  let arguments = (ins RankedTensorOf<[I8, UI8]>:$input,
                       1DTensorOf<[I8, UI8]>:$table);
  let results = (outs RankedTensorOf<[I8, UI8]>:$result);
}

#endif // QFUSE_LOOKUP_OPS_TD
