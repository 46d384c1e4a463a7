//===- Arguments.td - What primitives and fused ops share --*- tablegen -*-===//

#ifndef QFUSE_ARGUMENTS_TD
#define QFUSE_ARGUMENTS_TD

include "qfuse/Dialect/QFuse/IR/QFuseAttributes.td"
include "qfuse/Dialect/QFuse/IR/QFuseInterfaces.td"

// `padding` lists the low pad of each spatial axis, then the high pads.
defvar QFuse_WindowArguments = (ins DenseI64ArrayAttr:$strides,
    DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$padding);
defvar QFuse_WindowFormat = [{
  `strides` $strides `dilations` $dilations `padding` $padding
}];

defvar QFuse_ConvArguments = !con(QFuse_WindowArguments,
    (ins DefaultValuedAttr<QFuse_AxisAttr, "1">:$groups));
defvar QFuse_ConvFormat = QFuse_WindowFormat # "(`groups` $groups^)?";

defvar QFuse_BatchNormArguments = (ins QFuse_FloatTensor:$input,
    QFuse_FloatVector:$scale, QFuse_FloatVector:$bias, QFuse_FloatVector:$mean,
    QFuse_FloatVector:$variance, QFuse_AxisAttr:$axis, QFuse_DoubleAttr:$epsilon);
defvar QFuse_BatchNormFormat = "operands `axis` $axis `epsilon` $epsilon";

// `axis` matters only where a parameter has rank 1.
defvar QFuse_QuantizationArguments = (ins QFuse_Scale:$scale,
    QFuse_ZeroPoint:$zero_point, DefaultValuedAttr<QFuse_AxisAttr, "0">:$axis);
defvar QFuse_QuantizationFormat = "operands (`axis` $axis^)?";
defvar QFuse_QuantizedElement =
    "::mlir::getElementTypeOrSelf(adaptor.getZeroPoint())";
defvar QFuse_DequantizedElement =
    "::mlir::getElementTypeOrSelf(adaptor.getScale())";

defvar QFuse_TypesFormat = " attr-dict `:` functional-type(operands, results)";

#endif // QFUSE_ARGUMENTS_TD
