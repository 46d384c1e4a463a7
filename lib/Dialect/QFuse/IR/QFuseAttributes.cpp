//===- QFuseAttributes.cpp - Attributes and their syntax ------------------===//

#include "mlir/IR/DialectImplementation.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qfuse;

#include "qfuse/Dialect/QFuse/IR/QFuseEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "qfuse/Dialect/QFuse/IR/QFuseAttributes.cpp.inc"

void QFuseDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "qfuse/Dialect/QFuse/IR/QFuseAttributes.cpp.inc"
      >();
}

static size_t countParameters(ActivationKind kind) {
  switch (kind) {
  case ActivationKind::Clamp:
  case ActivationKind::HardSigmoid:
  case ActivationKind::HardSwish:
    return 2;
  case ActivationKind::LeakyRelu:
    return 1;
  default:
    return 0;
  }
}

Attribute ActivationAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  FailureOr<ActivationKind> kind = FieldParser<ActivationKind>::parse(parser);
  if (failed(kind))
    return {};
  double parameters[2] = {0, 0};
  for (size_t i = 0; i < countParameters(*kind); ++i)
    if (parser.parseComma() || parser.parseFloat(parameters[i]))
      return {};
  if (parser.parseGreater())
    return {};
  return get(parser.getContext(), *kind, parameters[0], parameters[1]);
}

void ActivationAttr::print(AsmPrinter &printer) const {
  printer << '<' << stringifyEnum(getKind());
  APFloat parameters[] = {getAlphaValue(), getBetaValue()};
  for (size_t i = 0; i < countParameters(getKind()); ++i)
    printer << ", " << parameters[i];
  printer << '>';
}

/// Parses `kind operand (else fill)?`.
static ScoreStepAttr parseStep(AsmParser &parser,
                               function_ref<ParseResult()> parseOperand) {
  FailureOr<ScoreStepKind> kind = FieldParser<ScoreStepKind>::parse(parser);
  if (failed(kind) || parseOperand())
    return {};
  auto step = ScoreStepAttr::get(parser.getContext(), *kind);
  if (!step.hasFill())
    return step;
  double fill = 0;
  if (parser.parseKeyword(step.getFillKeyword()) || parser.parseFloat(fill))
    return {};
  return ScoreStepAttr::get(parser.getContext(), *kind, fill);
}

static void printFill(AsmPrinter &printer, ScoreStepAttr step) {
  if (step.hasFill())
    printer << ' ' << step.getFillKeyword() << ' ' << step.getFillValue();
}

Attribute ScoreStepAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  ScoreStepAttr step = parseStep(parser, [] { return success(); });
  return !step || parser.parseGreater() ? Attribute() : step;
}

void ScoreStepAttr::print(AsmPrinter &printer) const {
  printer << '<' << stringifyEnum(getKind());
  printFill(printer, *this);
  printer << '>';
}

ParseResult qfuse::parseScoreSteps(
    OpAsmParser &parser,
    SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands,
    ArrayAttr &steps) {
  SmallVector<Attribute> parsed;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        parsed.push_back(parseStep(parser, [&] {
          return parser.parseOperand(operands.emplace_back());
        }));
        return success(parsed.back() != nullptr);
      }))
    return failure();
  steps = parser.getBuilder().getArrayAttr(parsed);
  return success();
}

void qfuse::printScoreSteps(OpAsmPrinter &printer, Operation *,
                            ValueRange operands, ArrayAttr steps) {
  printer << '[';
  llvm::interleaveComma(llvm::zip(steps, operands), printer, [&](auto pair) {
    auto step = cast<ScoreStepAttr>(std::get<0>(pair));
    printer << stringifyEnum(step.getKind()) << ' ' << std::get<1>(pair);
    printFill(printer, step);
  });
  printer << ']';
}
