//===- Report.cpp - What fused, and what nearly did -----------------------===//

#include "Report.h"

#include "Support/Tool.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qfuse;

static constexpr StringLiteral kFusedAttr = "qfuse.fused";
static constexpr StringLiteral kMissedAttr = "qfuse.missed";

/// How many misses of one fusion the summary spells out.
static constexpr size_t kMissesShown = 3;

FusionReport FusionReport::read(ModuleOp module) {
  FusionReport report;
  if (auto counts = module->getAttrOfType<DictionaryAttr>(kFusedAttr))
    for (NamedAttribute entry : counts)
      if (auto count = dyn_cast<IntegerAttr>(entry.getValue()))
        report.fused[entry.getName().str()] = count.getValue().getSExtValue();
  if (auto misses = module->getAttrOfType<ArrayAttr>(kMissedAttr)) {
    for (Attribute entry : misses) {
      auto fields = dyn_cast<DictionaryAttr>(entry);
      auto text = [&](StringRef key) {
        auto value = fields ? fields.getAs<StringAttr>(key) : nullptr;
        return value ? value.str() : std::string();
      };
      report.missed.push_back(
          {text("fusion"), text("location"), text("reason")});
    }
  }
  return report;
}

void FusionReport::write(ModuleOp module) const {
  Builder builder(module.getContext());
  NamedAttrList counts;
  for (const auto &[name, count] : fused)
    counts.append(name, builder.getI64IntegerAttr(count));
  module->setAttr(kFusedAttr, builder.getDictionaryAttr(counts));

  SmallVector<Attribute> misses;
  for (const Miss &miss : missed)
    misses.push_back(builder.getDictionaryAttr(
        {{"fusion", builder.getStringAttr(miss.fusion)},
         {"location", builder.getStringAttr(miss.location)},
         {"reason", builder.getStringAttr(miss.reason)}}));
  if (misses.empty())
    module->removeAttr(kMissedAttr);
  else
    module->setAttr(kMissedAttr, builder.getArrayAttr(misses));
}

llvm::json::Object FusionReport::toJSON() const {
  llvm::json::Object counts;
  for (const auto &[name, count] : fused)
    counts[toUTF8(name)] = count;
  llvm::json::Array misses;
  for (const Miss &miss : missed)
    misses.push_back(llvm::json::Object{{"fusion", toUTF8(miss.fusion)},
                                        {"location", toUTF8(miss.location)},
                                        {"reason", toUTF8(miss.reason)}});
  return llvm::json::Object{{"fused", std::move(counts)},
                            {"missed", std::move(misses)}};
}

void FusionReport::printSummary(raw_ostream &os) const {
  os << "fused: " << (fused.empty() ? "nothing" : "");
  llvm::interleaveComma(fused, os, [&](const auto &entry) {
    os << entry.second << ' ' << entry.first;
  });
  os << '\n';
  llvm::MapVector<StringRef, SmallVector<const Miss *>> byFusion;
  for (const Miss &miss : missed)
    byFusion[miss.fusion].push_back(&miss);
  for (const auto &[fusion, misses] : byFusion) {
    for (const Miss *miss : ArrayRef(misses).take_front(kMissesShown))
      os << "missed " << fusion << " at "
         << escapeControls(miss->location + ": " + miss->reason) << '\n';
    if (misses.size() > kMissesShown)
      os << "missed " << fusion << " at " << misses.size() - kMissesShown
         << " more places; the report lists them\n";
  }
}

LogicalResult FusionReport::require(ArrayRef<std::string> requirements,
                                    Location loc) const {
  for (StringRef requirement : requirements) {
    auto [name, countText] = requirement.split(':');
    int64_t wanted = 0;
    if (countText.getAsInteger(10, wanted) || wanted < 0)
      return emitError(loc) << "'" << requirement
                            << "' is not a requirement; write NAME:COUNT";
    auto found = fused.find(name.str());
    int64_t got = found == fused.end() ? 0 : found->second;
    if (got >= wanted)
      continue;
    InFlightDiagnostic error = emitError(loc)
                               << "required " << wanted << " " << name
                               << " fusions, but got " << got;
    for (const Miss &miss : missed)
      if (miss.fusion == name)
        error << "\n  missed at " << miss.location << ": " << miss.reason;
    return error;
  }
  return success();
}
