//===- QuantizedInterfaces.td - What int8 products share ---*- tablegen -*-===//

#ifndef QFUSE_QUANTIZED_INTERFACES_TD
#define QFUSE_QUANTIZED_INTERFACES_TD

include "mlir/IR/OpBase.td"

def QFuse_QuantizedProductOpInterface : OpInterface<"QuantizedProductOpInterface"> {
  let cppNamespace = "::mlir::qfuse";
  let description = [{
    An integer matmul or convolution with an epilogue. Both have the same
    operands, so one set of patterns grows the epilogue of either.
  }];
  let methods = [
    InterfaceMethod<"The operands and the activation.",
                    "::mlir::qfuse::ProductParts", "getParts">,
    InterfaceMethod<"Builds the same kind of product from other parts.",
                    "::mlir::Value", "rebuild",
                    (ins "::mlir::OpBuilder &":$builder,
                         "const ::mlir::qfuse::ProductParts &":$parts)>,
  ];
}

#endif // QFUSE_QUANTIZED_INTERFACES_TD
