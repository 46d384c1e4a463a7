//===- Einsum.cpp - Einsum, as transposes, sums and matrix products -------===//

#include "Frontend/ONNX/Converter.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::qfuse::onnx_import {

namespace {

/// A tensor with one label for each axis. The axes of an ellipsis have labels
/// below any letter, counted back from the last of them.
struct Term {
  Value tensor;
  std::string labels;
};

constexpr char kAfterEllipsis = '@';

} // namespace

static bool has(StringRef labels, char label) { return labels.contains(label); }

template <typename Test>
static std::string filter(StringRef labels, Test keep) {
  std::string result;
  for (char label : labels)
    if (keep(label) && !has(result, label))
      result += label;
  return result;
}

/// Writes out an ellipsis of `count` axes. Nothing if `text` is malformed.
static std::optional<std::string> parseLabels(StringRef text, int64_t count) {
  auto [before, after] = text.split("...");
  if (!llvm::all_of((before + after).str(), llvm::isAlpha))
    return std::nullopt;
  std::string labels = before.str();
  for (; text.contains("...") && count > 0; --count)
    labels += char(kAfterEllipsis - count);
  return labels + after.str();
}

static Value arrange(TensorBuilder &b, const Term &term, StringRef order) {
  return b.transpose(term.tensor, llvm::map_to_vector(order, [&](char label) {
                       return int64_t(term.labels.find(label));
                     }));
}

static Indices extentsOf(TensorBuilder &b, const Term &term, StringRef labels) {
  Indices extents;
  for (char label : labels)
    extents.push_back(b.extent(term.tensor, term.labels.find(label)));
  return extents;
}

/// Takes the diagonal of each two axes that share a label.
static void takeDiagonals(TensorBuilder &b, Term &term) {
  for (size_t second = term.labels.size(); second-- > 0;) {
    size_t first = term.labels.find(term.labels[second]);
    if (first == second)
      continue;
    Indices extents = b.extents(term.tensor);
    Index size = extents[first];
    b.require(equal(size, extents[second]),
              "axes that share a label differ in extent");
    extents.erase(extents.begin() + second);
    extents[first] = size * size;
    Value merged =
        b.reshape(b.moveAxis(term.tensor, second, first + 1), extents);
    term.tensor =
        b.gather(merged, b.mul(b.iota(size), b.fromIndex(size + 1)), first);
    term.labels.erase(second, 1);
  }
}

static void sumAllBut(TensorBuilder &b, Term &term, StringRef needed) {
  SmallVector<int64_t> axes;
  for (auto [axis, label] : llvm::enumerate(term.labels))
    if (!has(needed, label))
      axes.push_back(axis);
  term.tensor =
      b.removeAxes(b.reduce(ReduceKind::Sum, term.tensor, axes), axes);
  term.labels = filter(term.labels, [&](char l) { return has(needed, l); });
}

/// Multiplies two terms, and sums the shared labels that are not `needed`.
static Term contract(TensorBuilder &b, Term lhs, Term rhs,
                     const std::string &needed) {
  sumAllBut(b, lhs, needed + rhs.labels);
  sumAllBut(b, rhs, needed + lhs.labels);
  std::string shared =
      filter(lhs.labels, [&](char l) { return has(rhs.labels, l); });
  std::string batch = filter(needed, [&](char l) { return has(shared, l); });
  std::string depth = filter(shared, [&](char l) { return !has(needed, l); });
  auto isOwn = [&](char label) { return !has(shared, label); };
  std::string rows = filter(lhs.labels, isOwn);
  std::string columns = filter(rhs.labels, isOwn);

  // A summed axis of extent 1 broadcasts, which a matmul's depth does not.
  for (char label : depth) {
    size_t left = lhs.labels.find(label), right = rhs.labels.find(label);
    Indices leftExtents = b.extents(lhs.tensor);
    Indices rightExtents = b.extents(rhs.tensor);
    if (leftExtents[left].is(1) || rightExtents[right].is(1))
      leftExtents[left] = rightExtents[right] =
          broadcastExtent(leftExtents[left], rightExtents[right]);
    else if (depth.size() > 1)
      b.require(equal(leftExtents[left], rightExtents[right]),
                "axes that share a label differ in extent");
    lhs.tensor = b.broadcast(lhs.tensor, leftExtents);
    rhs.tensor = b.broadcast(rhs.tensor, rightExtents);
  }

  auto toMatrices = [&](const Term &term, std::string first,
                        std::string second) {
    Indices extents = extentsOf(b, term, batch);
    extents.push_back(product(extentsOf(b, term, first)));
    extents.push_back(product(extentsOf(b, term, second)));
    return b.reshape(arrange(b, term, batch + first + second), extents);
  };
  Value left = toMatrices(lhs, rows, depth);
  Value right = toMatrices(rhs, depth, columns);
  Value result = depth.empty() ? b.mul(left, right) : b.matmul(left, right);
  Indices extents = b.extents(result);
  extents.truncate(batch.size());
  extents.append(extentsOf(b, lhs, rows));
  extents.append(extentsOf(b, rhs, columns));
  return {b.reshape(result, extents), batch + rows + columns};
}

static Value convertEinsum(TensorBuilder &b, Node &n) {
  std::string equation = n.text("equation", "").str();
  llvm::erase(equation, ' ');
  auto refuse = [&] {
    return b.fail("the equation '" + equation + "' does not fit the inputs");
  };
  auto [inputs, output] = StringRef(equation).split("->");
  SmallVector<StringRef> texts;
  inputs.split(texts, ',');
  if (texts.size() != n.getInputs().size() || texts.size() > kMaxFolded)
    return refuse();

  SmallVector<Term> terms;
  std::string all;
  for (auto [text, input] : llvm::zip(texts, n.getInputs())) {
    std::optional<std::string> labels =
        parseLabels(text, getRank(input) - int64_t(text.size()) + 3);
    if (!labels || int64_t(labels->size()) != getRank(input))
      return refuse();
    all += *labels;
    terms.push_back({input, *labels});
    takeDiagonals(b, terms.back());
  }

  llvm::sort(all);
  std::string ellipsis = filter(all, [](char l) { return l < kAfterEllipsis; });
  std::optional<std::string> labels = parseLabels(output, ellipsis.size());
  if (!StringRef(equation).contains("->"))
    labels = filter(all, [&](char label) {
      return label < kAfterEllipsis || llvm::count(all, label) == 1;
    });
  if (!labels ||
      *labels != filter(*labels, [&](char l) { return has(all, l); }))
    return refuse();

  Term result = terms.front();
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = *labels;
    for (const Term &later : llvm::drop_begin(terms, next + 1))
      needed += later.labels;
    result = contract(b, result, terms[next], needed);
  }
  sumAllBut(b, result, *labels);
  return arrange(b, result, *labels);
}

ArrayRef<Converter> getEinsumConverters() {
  static const Converter table[] = {
      {"Einsum", "N*", convertEinsum},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
