//===- Literals.cpp - Attributes and types that mlir-pdll lacks -----------===//

#include "Literals.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

static constexpr StringLiteral kText = "qfuse.text";

/// Keeps the first error, and shows none.
static auto keepError(std::string &error) {
  return [&error](Diagnostic &diagnostic) {
    if (error.empty())
      error = diagnostic.str();
  };
}

std::string qfuse::quoteLiterals(StringRef source) {
  MLIRContext bare(MLIRContext::Threading::DISABLED);
  std::string ignored, result;
  ScopedDiagnosticHandler quiet(&bare, keepError(ignored));
  llvm::Regex literal(
      R"((attr|type)[[:space:]]*<[[:space:]]*("([^"\]|\\.)*"))");
  for (SmallVector<StringRef> parts; literal.match(source, &parts);) {
    bool isType = parts[1] == "type";
    StringRef quoted = parts[2];
    result.append(source.begin(), quoted.begin());
    source = source.drop_front(quoted.end() - source.begin());
    // The two languages write strings alike.
    auto text = dyn_cast_if_present<StringAttr>(parseAttribute(quoted, &bare));
    if (!text || (isType ? static_cast<bool>(parseType(text, &bare))
                         : static_cast<bool>(parseAttribute(text, &bare)))) {
      result += quoted;
      continue;
    }
    std::string wrapped = ("{" + kText + " = " + quoted + "}").str();
    llvm::raw_string_ostream os(result);
    os << '"';
    os.write_escaped(isType ? "tensor<1xi1, " + wrapped + ">" : wrapped);
    os << '"';
  }
  return result + source.str();
}

static StringAttr getQuoted(Attribute attribute) {
  auto fields = dyn_cast_if_present<DictionaryAttr>(attribute);
  return fields ? fields.getAs<StringAttr>(kText) : nullptr;
}

LogicalResult qfuse::parseQuotedLiterals(ModuleOp patterns) {
  MLIRContext *context = patterns.getContext();
  auto parse = [&](Operation *op, StringAttr text, bool isType) -> Attribute {
    std::string error;
    {
      ScopedDiagnosticHandler quiet(context, keepError(error));
      if (Type type = isType ? parseType(text, context) : nullptr)
        return TypeAttr::get(type);
      if (Attribute value = isType ? nullptr : parseAttribute(text, context))
        return value;
    }
    emitError(op->getLoc()) << "cannot parse " << text << ": " << error;
    return nullptr;
  };
  WalkResult result = patterns.walk([&](Operation *op) -> WalkResult {
    if (auto literal = dyn_cast<pdl::AttributeOp>(op)) {
      if (StringAttr text = getQuoted(literal.getValueAttr())) {
        literal.setValueAttr(parse(op, text, /*isType=*/false));
        return success(literal.getValueAttr() != nullptr);
      }
    } else if (auto literal = dyn_cast<pdl::TypeOp>(op)) {
      auto tensor = dyn_cast_if_present<RankedTensorType>(
          literal.getConstantType().value_or(nullptr));
      if (StringAttr text =
              getQuoted(tensor ? tensor.getEncoding() : nullptr)) {
        literal.setConstantTypeAttr(
            cast_if_present<TypeAttr>(parse(op, text, /*isType=*/true)));
        return success(literal.getConstantTypeAttr() != nullptr);
      }
    }
    return success();
  });
  return failure(result.wasInterrupted());
}
