//===- QFuseInterfaces.td - Op interfaces ------------------*- tablegen -*-===//

#ifndef QFUSE_INTERFACES_TD
#define QFUSE_INTERFACES_TD

include "qfuse/Dialect/QFuse/IR/QFuseBase.td"

def QFuse_ExtentOpInterface : OpInterface<"ExtentOpInterface"> {
  let cppNamespace = "::mlir::qfuse";
  let description = [{
    An op that says where each extent of its result comes from. Type inference,
    the shape verifier, reification and the extent analysis all read this.
  }];
  let methods = [
    InterfaceMethod<"One rule for each axis of the result.",
                    "::mlir::qfuse::ExtentRules", "getExtentRules">,
  ];
  let verifyWithRegions = 1;
  let verify = "return ::mlir::qfuse::verifyExtents($_op);";
}

def QFuse_FusedOpInterface : OpInterface<"FusedOpInterface"> {
  let cppNamespace = "::mlir::qfuse";
  let description = [{
    An op that stands for a group of simpler ones. The decomposition is its
    definition, its fallback and its test oracle.
  }];
  let methods = [
    InterfaceMethod<"The name that `disable=` and the report know the op by.",
                    "::llvm::StringRef", "getFusionName", (ins), "",
                    "return $_op->getName().stripDialect();">,
    InterfaceMethod<[{
        Builds the same value from primitives and smaller fused ops. Its type
        may be more or less static than the op's.
      }],
      "::mlir::Value", "decompose", (ins "::mlir::OpBuilder &":$builder)>,
  ];
}

// Each element of the result depends on the same element of each operand,
// after broadcasting.
def QFuse_Pointwise : NativeOpTrait<"Pointwise"> {
  let cppNamespace = "::mlir::qfuse";
}

// An op with one tensor result. It defines `inferExtents`.
class QFuse_ShapedOp<string mnemonic, list<Trait> traits = []>
    : QFuse_Op<mnemonic, !listconcat([
        Pure, QFuse_ExtentOpInterface, ReifyRankedShapedTypeOpInterface], traits)> {
  code shapeDeclarations = [{
    static ::mlir::qfuse::ExtentRules inferExtents(Adaptor adaptor);
    ::mlir::qfuse::ExtentRules getExtentRules() {
      return inferExtents(Adaptor(*this));
    }
    ::llvm::LogicalResult reifyResultShapes(
        ::mlir::OpBuilder &builder, ::mlir::ReifiedRankedShapedTypeDims &shapes) {
      return ::mlir::qfuse::reifyExtents(builder, *this, shapes);
    }
  }];
  code declarations = "";
  let extraClassDeclaration = shapeDeclarations # declarations;
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

// A shaped op whose builders need no result type. `element` is the C++
// expression, over `adaptor`, of its element type.
class QFuse_InferredOp<string mnemonic, list<Trait> traits = [],
    string element = "::mlir::getElementTypeOrSelf(adaptor.getOperands()[0])">
    : QFuse_ShapedOp<mnemonic,
                     !listconcat(traits, [InferTypeOpAdaptorWithIsCompatible])> {
  code inferDefinitions = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *context, std::optional<::mlir::Location>,
        Adaptor adaptor, ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      types.push_back(::mlir::qfuse::inferType(inferExtents(adaptor), }]
      # element # [{));
      return ::mlir::success();
    }
    bool $cppClass::isCompatibleReturnTypes(::mlir::TypeRange lhs,
                                            ::mlir::TypeRange rhs) {
      return ::mlir::qfuse::areCompatible(lhs[0], rhs[0]);
    }
  }];
  let extraClassDefinition = inferDefinitions;
}

#endif // QFUSE_INTERFACES_TD
