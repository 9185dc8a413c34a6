//===- ExpandSorts.cpp - kernel.sort as stages that can be scheduled ------===//
//
// Only what decides the order is sorted: the narrowest item that keeps it stable. Every result is
// then read from the items, or from its operand at the position that they hold. Fusion makes that
// free where the operand is an iota.
//
//===----------------------------------------------------------------------===//

#include "RadixLayout.h"
#include "RowSorter.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOGPUEXPANDSORTS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

class Expander {
public:
  Expander(kernel::SortOp op, const TargetInfo &target)
      : b(op.getLoc(), op), op(op), target(target), comparator(op.getComparator().front()),
        length(getSizes(op.getOperand(0)).back()), needed(getSizes(op.getResult(0)).back()),
        rows(llvm::product_of(getSizes(op.getResult(0)).drop_back())) {}

  void run();

private:
  /// Takes an operand's number and an item, and returns that operand's element.
  using Decoder = function_ref<Value(unsigned, ValueRange)>;

  /// One element for each operand, from those of the compared ones.
  Values spread(ValueRange elements) const;
  Values tabulateItems(TensorBuilder::Body encode);
  void replaceResults(ValueRange items, Decoder decode);
  void sortByKey(const SortKey &key);
  void sortByComparator();

  SortBuilder b;
  kernel::SortOp op;
  const TargetInfo &target;
  Block &comparator;
  const int64_t length, needed, rows;
  Values operands;
  /// The operands that the comparator reads.
  SmallVector<unsigned> compared;
};

} // namespace

Values Expander::spread(ValueRange elements) const {
  Values all(operands.size());
  for (auto [operand, element] : llvm::zip(compared, elements))
    all[operand] = element;
  return all;
}

Values Expander::tabulateItems(TensorBuilder::Body encode) {
  Values inputs = llvm::map_to_vector(compared, [&](unsigned number) { return operands[number]; });
  return b.tabulate({rows, length}, b.readInPlace(inputs), encode);
}

void Expander::replaceResults(ValueRange items, Decoder decode) {
  for (OpResult result : op.getResults()) {
    if (result.use_empty())
      continue;
    Value sorted = b.tabulate({rows, needed}, b.readInPlace(items), [&](ValueRange item) {
      return Values{decode(result.getResultNumber(), item)};
    })[0];
    result.replaceAllUsesWith(b.reshape(sorted, getSizes(result)));
  }
}

void Expander::sortByKey(const SortKey &key) {
  Value keys = tabulateItems([&](ValueRange x) { return Values{key.compute(b, spread(x))}; })[0];
  auto sortWith = [&](function_ref<Values(Value, Value)> encode) {
    Values items = b.tabulate({rows, length}, b.readInPlace(keys), [&](ValueRange x) {
      return encode(x[0], b.count(b.loop(1), length));
    });
    return RowSorter(b, target, rows).sort(items, needed);
  };
  auto allUsed = [&](function_ref<bool(unsigned)> holds) {
    return llvm::all_of(op.getResults(), [&](OpResult result) {
      return result.use_empty() || holds(result.getResultNumber());
    });
  };

  bool selects = RowSorter::prefersSelection(length, needed);
  if (!selects && allUsed([&](unsigned operand) { return key.determines(operand); })) {
    unsigned bits = getWidth(keys);
    return replaceResults(
        sortWith([&](Value x, Value) { return Values{b.resize(x, std::max(bits, 32U))}; }),
        [&](unsigned, ValueRange item) { return key.recover(b, b.resize(item[0], bits)); });
  }
  if (!selects && allUsed([&](unsigned operand) { return key.hasCodes(operand, length); })) {
    return replaceResults(
        sortWith([&](Value x, Value position) { return Values{key.encode(b, x, position)}; }),
        [&](unsigned operand, ValueRange item) {
          return key.decode(b, item[0], operands[operand]);
        });
  }
  Packing packing{getWidth(keys), length};
  Values items =
      selects ? RowSorter(b, target, rows).select(keys, needed)
              : sortWith([&](Value x, Value position) { return packing.pack(b, x, position); });
  replaceResults(items, [&](unsigned operand, ValueRange item) {
    return key.determines(operand) ? key.recover(b, packing.getKey(b, item))
                                   : b.fetch(operands[operand], packing.getPosition(b, item))[0];
  });
}

/// An item holds the bits of the compared elements, and then the position.
void Expander::sortByComparator() {
  auto toInteger = [&](Value x) {
    return x.getType().isIndex() ? b.make<arith::IndexCastOp>(b.getI64Type(), x)
                                 : b.bitcast(x, b.getIntegerType(getWidth(x)));
  };
  auto unpack = [&](ValueRange item) {
    Values elements = spread(item);
    for (auto [x, type] : llvm::zip_equal(elements, getElementTypes(operands)))
      if (x)
        x = type.isIndex() ? b.make<arith::IndexCastOp>(type, x) : b.bitcast(x, type);
    return elements;
  };
  // Of two items, the earlier one goes first unless the comparator says that the later one does.
  auto order = [&](ValueRange first, ValueRange second) {
    Value verdict = comparator.back().getOperand(0);
    Values x = unpack(first), y = unpack(second);
    Value isEarlier = b.less(first.back(), second.back());
    Value stays = b.flip(evaluate(b, verdict, y, x)), overtakes = evaluate(b, verdict, x, y);
    Value hasPadding = b.equals(b.make<arith::MaxUIOp>(first.back(), second.back()), -1);
    return b.select(hasPadding, isEarlier, b.select(isEarlier, stays, overtakes));
  };
  Values items = tabulateItems([&](ValueRange x) {
    Values item = llvm::map_to_vector(x, toInteger);
    item.push_back(b.count(b.loop(1), length));
    return item;
  });
  replaceResults(RowSorter(b, target, rows, order).sort(items, needed),
                 [&](unsigned operand, ValueRange item) {
                   Value known = unpack(item)[operand];
                   return known ? known : b.fetch(operands[operand], item.back())[0];
                 });
}

void Expander::run() {
  if (rows * needed == 0) {
    for (Value result : op.getResults())
      result.replaceAllUsesWith(b.empty(getSizes(result), getElementTypeOrSelf(result)));
    return;
  }
  operands = b.reshapeAll(op.getInputs(), {rows, length});
  compared = findCompared(op);
  if (std::optional<SortKey> key = SortKey::find(comparator))
    sortByKey(*key);
  else
    sortByComparator();
}

static void sortWholeRows(kernel::SortOp sort) {
  SortBuilder b(sort.getLoc(), sort->getNextNode());
  for (auto [result, type] : llvm::zip_equal(sort.getResults(), sort.getOperandTypes())) {
    if (result.getType() == type)
      continue;
    Sizes sizes(getSizes(result));
    result.setType(type);
    if (result.use_empty())
      continue;
    Value first = b.slice(result, Sizes(sizes.size(), 0), sizes, Sizes(sizes.size(), 1));
    result.replaceAllUsesExcept(first, first.getDefiningOp());
  }
}

namespace {

struct HlogpuExpandSorts : TargetPass<hlogpu::impl::HlogpuExpandSortsBase<HlogpuExpandSorts>> {
  using TargetPass::TargetPass;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
  }

  void runFor(const TargetInfo &info) override {
    SmallVector<kernel::SortOp> sorts;
    getOperation().walk([&](kernel::SortOp sort) { sorts.push_back(sort); });
    for (kernel::SortOp sort : sorts)
      if (auto fusion = dyn_cast<kernel::FusionOp>(sort->getParentOp()))
        kernel::inlineFusion(fusion);
    for (kernel::SortOp sort : sorts) {
      if (prefersRadix(sort, info)) {
        sortWholeRows(sort);
        continue;
      }
      if (!sort->use_empty())
        Expander(sort, info).run();
      sort.erase();
    }
  }
};

} // namespace
