//===- Reports.cpp - Saved ranges, and the table of layers ----------------===//

#include "Quantize.h"
#include "Support/Files.h"
#include "Support/Tool.h"
#include "llvm/Support/FormatVariadic.h"

#include <limits>

using namespace mlir;
using namespace mlir::qfuse;
namespace json = llvm::json;

static constexpr int64_t kRangesVersion = 1;

namespace mlir::qfuse {
static bool fromJSON(const json::Value &value, ChannelStatistics &channels,
                     json::Path path) {
  json::ObjectMapper mapper(value, path);
  if (!mapper || !mapper.map("low", channels.low) ||
      !mapper.map("high", channels.high) || !mapper.map("mean", channels.mean))
    return false;
  constexpr double kLargest = std::numeric_limits<float>::max();
  bool valid = channels.low.size() == channels.high.size() &&
               channels.low.size() == channels.mean.size();
  for (auto [low, high, mean] :
       llvm::zip(channels.low, channels.high, channels.mean))
    valid &= -kLargest <= low && low <= 0 && 0 <= high && high <= kLargest &&
             std::abs(mean) <= kLargest;
  if (!valid)
    path.report("expected a low <= 0, a high >= 0 and a mean for each channel");
  return valid;
}
} // namespace mlir::qfuse

static llvm::Expected<Ranges> parseRanges(StringRef text) {
  // The parser recurses, and saved ranges nest four deep.
  int depth = 0;
  bool quoted = false;
  for (size_t index = 0; index < text.size() && depth < 64; ++index) {
    char letter = text[index];
    index += quoted && letter == '\\';
    quoted ^= letter == '"';
    if (!quoted)
      depth +=
          StringRef("[{").contains(letter) - StringRef("]}").contains(letter);
  }
  if (depth >= 64)
    return llvm::createStringError("holds no saved ranges");
  llvm::Expected<json::Value> root = json::parse(text);
  if (!root)
    return withContext("is not JSON", root.takeError());
  const json::Object *object = root->getAsObject();
  const json::Object *entries = object ? object->getObject("ranges") : nullptr;
  if (!entries || !object->getInteger("version"))
    return llvm::createStringError("holds no saved ranges");
  if (object->getInteger("version") != kRangesVersion)
    return llvm::createStringError(
        "has a version that this release cannot read");

  Ranges ranges;
  for (const auto &[name, value] : *entries) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    std::vector<double> ends;
    json::Path::Root path;
    if (!json::fromJSON(value, ends, path) || ends.size() != 2 ||
        !(-kLargest <= ends[0] && ends[0] <= ends[1] && ends[1] <= kLargest))
      return llvm::createStringError("the range of '" + name.str() +
                                     "' is not [low, high] in f32");
    ranges.byName[name.str()] = {std::min(ends[0], 0.0),
                                 std::max(ends[1], 0.0)};
  }
  json::Path::Root path;
  json::ObjectMapper mapper(*root, path);
  if (!mapper.mapOptional("channels", ranges.channels) ||
      !mapper.mapOptional("errors", ranges.errors) ||
      !mapper.mapOptional("unreached", ranges.unreached))
    return path.getError();
  return ranges;
}

llvm::Expected<Ranges> Ranges::read(StringRef path) {
  auto file = readFile(path, FileUse::Once);
  if (!file)
    return file.takeError();
  llvm::Expected<Ranges> ranges = parseRanges((*file)->getBuffer());
  if (!ranges)
    return withContext(path, ranges.takeError());
  return ranges;
}

std::string Ranges::toJSON() const {
  json::Object entries;
  for (const auto &[name, range] : byName)
    entries[name] = {range.low, range.high};
  json::Object images, layers;
  for (const auto &[name, seen] : channels)
    images[name] = json::Object{
        {"low", seen.low}, {"high", seen.high}, {"mean", seen.mean}};
  for (const auto &[name, error] : errors)
    layers[name] = error;
  json::Value root = json::Object{{"version", kRangesVersion},
                                  {"ranges", std::move(entries)},
                                  {"channels", std::move(images)},
                                  {"errors", std::move(layers)},
                                  {"unreached", unreached}};
  return llvm::formatv("{0:2}\n", root);
}

json::Object QuantizeReport::toJSON() const {
  json::Array entries;
  for (const LayerReport &layer : layers)
    entries.push_back(json::Object{{"name", layer.name},
                                   {"kind", layer.kind},
                                   {"quantized", layer.floatReason.empty()},
                                   {"reason", layer.floatReason},
                                   {"weights", layer.weights},
                                   {"shared", layer.isShared},
                                   {"weight_error", layer.weightError},
                                   {"error", layer.error}});
  json::Object root{{"layers", std::move(entries)}};
  if (!weightedBy.empty())
    root["weighted_by"] = weightedBy;
  return root;
}

static std::string percent(std::optional<double> share) {
  return share ? llvm::formatv("{0:P2}", *share).str() : "-";
}

void QuantizeReport::print(raw_ostream &os) const {
  if (layers.empty()) {
    os << "The model has no float layer to quantize.\n";
    return;
  }
  std::vector<LayerReport> sorted = layers;
  llvm::sort(sorted, [](const LayerReport &lhs, const LayerReport &rhs) {
    return std::tie(lhs.error, lhs.weightError, rhs.name) >
           std::tie(rhs.error, rhs.weightError, lhs.name);
  });
  constexpr const char *kRow = "{0,12}  {1,12}  {2,-9}  {3}";
  os << llvm::formatv(kRow, "output error", "weight error", "kind", "layer\n");
  int64_t quantized = 0, weights = 0, quantizedWeights = 0;
  for (const LayerReport &layer : sorted) {
    os << llvm::formatv(kRow, percent(layer.error), percent(layer.weightError),
                        layer.kind, escapeControls(layer.name));
    int64_t own = layer.isShared ? 0 : layer.weights;
    weights += own;
    if (layer.isShared)
      os << " (shared)";
    if (layer.floatReason.empty()) {
      ++quantized;
      quantizedWeights += own;
    } else {
      os << " (float: " << layer.floatReason << ")";
    }
    os << "\n";
  }
  os << llvm::formatv("Quantized {0} of {1} layers, and {2} of {3} weights.\n",
                      quantized, layers.size(), quantizedWeights, weights);
  if (!weightedBy.empty())
    os << "Errors were weighted by " << escapeControls(weightedBy) << ".\n";
}
