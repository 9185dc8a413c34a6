#include "HloGpu/Dialect/Hlo/Precision.h"

#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;

static constexpr std::array<StringLiteral, 3> kModes = {"DEFAULT", "HIGHEST", "TOLERANCE"};

std::optional<ResultAccuracy::Mode> ResultAccuracy::getMode(StringRef name) {
  const auto *found = llvm::find(kModes, name);
  return found == kModes.end() ? std::nullopt : std::optional(Mode(found - kModes.begin()));
}

std::optional<ResultAccuracy> ResultAccuracy::of(Operation *op) {
  if (!op->hasAttr(kAccuracyAttr))
    return ResultAccuracy();
  auto fields = op->getAttrOfType<DictionaryAttr>(kAccuracyAttr);
  if (!fields)
    return std::nullopt;
  auto name = fields.getAs<StringAttr>("mode");
  auto atol = fields.getAs<FloatAttr>("atol"), rtol = fields.getAs<FloatAttr>("rtol");
  auto ulps = fields.getAs<IntegerAttr>("ulps");
  std::optional<Mode> mode = name ? getMode(name) : std::nullopt;
  if (!mode || !atol || !rtol || !ulps || !ulps.getType().isSignlessInteger(64))
    return std::nullopt;
  return ResultAccuracy{*mode, atol.getValueAsDouble(), rtol.getValueAsDouble(), ulps.getInt()};
}

Attribute ResultAccuracy::toAttribute(MLIRContext *context) const {
  Builder b(context);
  return b.getDictionaryAttr({{"atol", b.getF64FloatAttr(atol)},
                              {"mode", b.getStringAttr(kModes[mode])},
                              {"rtol", b.getF64FloatAttr(rtol)},
                              {"ulps", b.getI64IntegerAttr(ulps)}});
}

bool hlo::mayUseTf32(Operation *contraction, double products) {
  constexpr double kFewestProducts = 1 << 25;
  auto precisions = contraction->getAttrOfType<ArrayAttr>("precision_config");
  auto highest = PrecisionAttr::get(contraction->getContext(), Precision::HIGHEST);
  return (products >= kFewestProducts || contraction->hasAttr(kLargeAttr)) &&
         !contraction->getAttr(kAlgorithmAttr) &&
         !(precisions && llvm::is_contained(precisions, highest));
}
