// hlo-pad-products.

#include "Neighbours.h"

#include "HloGpu/Transforms/Library/Passes.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOPADPRODUCTS
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;

static void pad(hlo::DotGeneralOp dot, const TargetInfo &target) {
  Contraction product(dot);
  ProductSizes work = product.getWork();
  Type element = product.factors[0].getType();
  if (!isa<BFloat16Type, Float16Type>(element) || !isWide(work))
    return;
  // The result is cut after its transposition, which can then stay in the product's kernel.
  auto order = dyn_cast_or_null<hlo::TransposeOp>(getSoleUser(dot));
  Value result = order ? order.getResult() : dot.getResult();
  std::array<Value, 3> arrays{dot.getLhs(), dot.getRhs(), result};
  auto getPadded = [&](Value array) {
    return llvm::map_to_vector(getSizes(array), [&](int64_t size) {
      bool isRow = llvm::any_of(arrays, [&](Value x) { return getSizes(x).back() == size; });
      return isRow && size > kWidestChain ? int64_t(llvm::alignTo(size, getGranule(element)))
                                          : size;
    });
  };
  auto isOdd = [&](Value array) { return !llvm::equal(getPadded(array), getSizes(array)); };
  if (llvm::none_of(arrays, isOdd))
    return;
  // The kernel that computes a factor pads it for nothing, and a reduction skips the padding.
  double copied =
      isOdd(result) && readConsumers(result).reductions.empty() ? countBytes(result) : 0;
  for (Value factor : llvm::make_filter_range(dot->getOperands(), isOdd))
    if (Operation *op = factor.getDefiningOp(); !op || !hlo::isElementwise(op))
      copied += countBytes(factor);
  if (!isWorthACopy(copied, work, element, target))
    return;

  array::Builder b(dot.getLoc(), dot);
  auto copy = [&](Operation *op, ValueRange operands) {
    Value old = op->getResult(0);
    Operation *wider = b.clone(*op);
    wider->setOperands(operands);
    wider->getResult(0).setType(cast<RankedTensorType>(old.getType()).clone(getPadded(old)));
    return Value(wider->getResult(0));
  };
  Value padded = copy(dot, llvm::map_to_vector(dot->getOperands(), [&](Value factor) {
                        return Value(resize(Array(b, factor), getPadded(factor)));
                      }));
  result.replaceAllUsesWith(
      resize(Array(b, order ? copy(order, padded) : padded), getSizes(result)));
}

namespace {

struct HloPadProducts : hlogpu::impl::HloPadProductsBase<HloPadProducts> {
  using Base::Base;

  void runOnOperation() override {
    auto rewrite = [](Operation *op, const TargetInfo &info) {
      if (info.isGpu())
        pad(cast<hlo::DotGeneralOp>(op), info);
      return StringRef();
    };
    if (failed(rewriteEach(getOperation(), hlo::DotGeneralOp::getOperationName(), target, rewrite)))
      signalPassFailure();
  }
};

} // namespace
