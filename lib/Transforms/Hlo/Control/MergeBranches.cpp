// hlo-merge-branches: the branches of a switch that differ only in numbers become one, which looks
// its numbers up. Each would otherwise be compiled into kernels of its own.

#include "Support/Retyper.h"

#include "HloGpu/Transforms/Passes.h"

#include <map>

namespace hlogpu {
#define GEN_PASS_DEF_HLOMERGEBRANCHES
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;

namespace {

/// Null unless `value` is a constant of one element.
DenseElementsAttr getNumber(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  auto elements = constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
  return elements && elements.getNumElements() == 1 ? elements : nullptr;
}

struct Branch {
  explicit Branch(Region &region);

  Region *region;
  /// Equal for branches that are the same but for the values of `numbers`.
  std::vector<uintptr_t> form;
  SmallVector<OpOperand *> numbers;
};

Branch::Branch(Region &region) : region(&region) {
  DenseMap<Value, uintptr_t> names;
  auto add = [&](auto... handles) {
    (form.push_back(reinterpret_cast<uintptr_t>(handles.getAsOpaquePointer())), ...);
  };
  auto define = [&](ValueRange values) {
    form.push_back(values.size());
    for (Value value : values) {
      // No pointer is odd.
      names.try_emplace(value, 2 * names.size() + 1);
      add(value.getType());
    }
  };
  region.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() == 1 && getNumber(op->getResult(0)))
      return;
    add(op->getName(), op->getPropertiesAsAttribute(), op->getRawDictionaryAttrs());
    form.push_back(op->getNumOperands());
    // An initial value or a number in a loop decides how code is generated, so it stays a constant.
    bool mayLookUp = op->getParentRegion() == &region && op->getNumRegions() == 0;
    for (OpOperand &operand : op->getOpOperands()) {
      DenseElementsAttr number = getNumber(operand.get());
      if (number && mayLookUp) {
        numbers.push_back(&operand);
        add(operand.get().getType());
      } else if (number) {
        add(number);
      } else if (names.contains(operand.get())) {
        form.push_back(names[operand.get()]);
      } else {
        add(operand.get());
      }
    }
    define(op->getResults());
    form.push_back(op->getNumRegions());
    for (Region &nested : op->getRegions())
      define(nested.getArguments());
  });
}

Array lookUp(Array position, ArrayRef<Attribute> entries, RankedTensorType type) {
  array::Builder &b = position.getBuilder();
  auto table = DenseElementsAttr::get(type.clone({std::ssize(entries)}), entries);
  Value entry = DynamicSliceOp::create(b, ConstantOp::create(b, table), Value(position),
                                       ArrayRef<int64_t>{1});
  return Array(b, entry).reshape(type.getShape());
}

void merge(CaseOp op) {
  // For fewer, the code is quick to compile, and each constant may simplify it.
  constexpr size_t kManyBranches = 16;
  if (op->getNumRegions() < kManyBranches ||
      !getElementTypeOrSelf(op.getIndex()).isSignlessInteger(32))
    return;
  array::Builder b(op.getLoc(), op);
  auto branches = llvm::map_to_vector<0>(op->getRegions(), [](Region &x) { return Branch(x); });
  std::map<std::vector<uintptr_t>, size_t> forms;
  SmallVector<Branch *> kept;
  SmallVector<size_t> heirs;
  for (Branch &branch : branches) {
    heirs.push_back(forms.try_emplace(branch.form, kept.size()).first->second);
    if (heirs.back() == kept.size())
      kept.push_back(&branch);
  }
  if (2 * kept.size() > branches.size())
    return;

  // Any selector that is out of range means the last branch.
  Array selector(b, op->getOperand(0));
  double last = double(branches.size() - 1);
  Array position = select(selector < 0, selector.like(last), selector);
  for (auto [heir, branch] : llvm::enumerate(kept))
    for (auto [place, operand] : llvm::enumerate(branch->numbers)) {
      SmallVector<Attribute> entries;
      for (auto [other, itsHeir] : llvm::zip_equal(branches, heirs)) {
        OpOperand *source = itsHeir == heir ? other.numbers[place] : operand;
        entries.push_back(getNumber(source->get()).getSplatValue<Attribute>());
      }
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPoint(operand->getOwner());
      if (!llvm::all_equal(entries))
        operand->set(lookUp(position, entries, cast<RankedTensorType>(operand->get().getType())));
    }

  auto type = cast<RankedTensorType>(op->getOperand(0).getType());
  auto entries = llvm::map_to_vector(heirs, [&](size_t heir) -> Attribute {
    return b.getIntegerAttr(type.getElementType(), int64_t(heir));
  });
  auto merged =
      CaseOp::create(b, op.getResultTypes(), lookUp(position, entries, type), kept.size());
  for (auto [region, branch] : llvm::zip_equal(merged->getRegions(), kept))
    region.takeBody(*branch->region);
  op->replaceAllUsesWith(merged);
  op.erase();
}

struct HloMergeBranches : hlogpu::impl::HloMergeBranchesBase<HloMergeBranches> {
  void runOnOperation() override { getOperation().walk(merge); }
};

} // namespace
