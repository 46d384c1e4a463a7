//===- Natives.h - The C++ functions that PDL patterns call -----*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_TRANSFORMS_NATIVES_H
#define QFUSE_DIALECT_QFUSE_TRANSFORMS_NATIVES_H

#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qfuse {

/// A table of matchers, guards and builders by their PDLL names.
///
/// A parameter may be a Value, a ValueRange, an Operation *, an op class, an
/// attribute class, or an int64_t, double or StringRef that an attribute holds.
/// PDL may call a constraint before it has checked the rest of the pattern, so
/// a function should assume no more than its parameters' types say.
class Natives {
public:
  /// qfuse's own functions.
  static const Natives &get();

  /// Adds a matcher, which returns bool, or a guard, which returns a Verdict.
  template <typename Result, typename... Args>
  void constraint(StringRef name, Result (*function)(Args...)) {
    constexpr bool isGuard = std::is_same_v<Result, Verdict>;
    if (isGuard)
      guards.insert(name);
    signatures[name] = {{describe<Args>()...}, {}};
    constraints[name] = [function](PatternRewriter &, PDLResultList &,
                                   ArrayRef<PDLValue> values) {
      std::tuple<Args...> args;
      if (!readAll(values, args))
        return failure();
      if constexpr (isGuard)
        return success(passes(std::apply(function, args)));
      else
        return success(std::apply(function, args));
    };
  }

  /// Adds a builder of a Value, an Operation * or an Attribute, or of nothing.
  /// It fails by giving null.
  template <typename Result, typename... Args>
  void builder(StringRef name, Result (*function)(PatternRewriter &, Args...)) {
    signatures[name] = {{describe<Args>()...}, {}};
    if constexpr (!std::is_void_v<Result>)
      signatures[name].results = {describe<Result>()};
    builders[name] = [function](PatternRewriter &rewriter,
                                PDLResultList &results,
                                ArrayRef<PDLValue> values) {
      std::tuple<Args...> args;
      if (!readAll(values, args))
        return failure();
      auto all = std::tuple_cat(std::tie(rewriter), args);
      if constexpr (std::is_void_v<Result>) {
        std::apply(function, all);
      } else {
        Result result = std::apply(function, all);
        if (!result)
          return failure();
        results.push_back(result);
      }
      return success();
    };
  }

  /// Makes the functions available to the PDL patterns of `patterns`.
  void bind(RewritePatternSet &patterns) const;

  llvm::StringMap<PDLConstraintFunction> constraints;
  llvm::StringMap<PDLRewriteFunction> builders;
  /// The constraints that are guards.
  llvm::StringSet<> guards;

  struct Parameter {
    PDLValue::Kind kind;
    /// Whether the function can take this particular value.
    bool (*accepts)(PDLValue value);
  };
  struct Signature {
    SmallVector<Parameter, 4> parameters, results;
  };
  llvm::StringMap<Signature> signatures;

private:
  template <typename T>
  static Parameter describe() {
    using Kind = PDLValue::Kind;
    Kind kind = Kind::Attribute;
    if (std::is_same_v<T, Value>)
      kind = Kind::Value;
    else if (std::is_same_v<T, ValueRange>)
      kind = Kind::ValueRange;
    else if (std::is_convertible_v<T, Operation *>)
      kind = Kind::Operation;
    return {kind, [](PDLValue value) {
              T unused{};
              return read(value, unused);
            }};
  }

  static bool read(PDLValue from, Value &to);
  static bool read(PDLValue from, ValueRange &to);
  static bool read(PDLValue from, Operation *&to);
  static bool read(PDLValue from, Attribute &to);
  static bool read(PDLValue from, int64_t &to);
  static bool read(PDLValue from, double &to);
  static bool read(PDLValue from, StringRef &to);

  template <typename T>
  static bool read(PDLValue from, T &to) {
    std::conditional_t<std::is_base_of_v<Attribute, T>, Attribute, Operation *>
        base = nullptr;
    to = read(from, base) ? dyn_cast<T>(base) : T();
    return static_cast<bool>(to);
  }

  template <typename... Args>
  static bool readAll(ArrayRef<PDLValue> values, std::tuple<Args...> &args) {
    const PDLValue *next = values.begin();
    return values.size() == sizeof...(Args) &&
           std::apply(
               [&](Args &...each) { return (read(*next++, each) && ...); },
               args);
  }
};

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_TRANSFORMS_NATIVES_H
