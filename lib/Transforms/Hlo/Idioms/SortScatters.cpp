// hlo-sort-scatters: takes a list of updates in the order of its indices, where one sort serves
// several scatters or several trips.
//
// A *list* is the leading dimensions of a scatter's updates, such as the edges of a graph. The
// result does not depend on its order. Ops that treat each entry alike can work in any order too,
// so only the values that they start from are gathered in the new one.

#include "Support/Retyper.h"

#include "HloGpu/Analysis/Streams.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Support/Inputs.h"
#include "HloGpu/Support/Sizes.h"
#include "HloGpu/Target/TargetPass.h"
#include "HloGpu/Transforms/CountedLoop.h"
#include "HloGpu/Transforms/Passes.h"

#include "llvm/ADT/SetVector.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOSORTSCATTERS
#include "HloGpu/Transforms/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::hlo;
using array::Array;
using array::Ints;

namespace {

/// A scatter whose updates may come in any order, each with one index.
struct ListScatter {
  ScatterOp op;
  Ints list;
  /// What the indices are computed from, entry by entry.
  Value keys;

  static std::optional<ListScatter> match(ScatterOp op);
  int64_t getRowBytes() const;
  /// The time of the atomic updates that a sort would save in one run.
  double estimateSaving(const TargetInfo &target) const;
};

/// Makes copies of scatters, and of the ops that lead to them, for a list in another order.
class Reorderer {
public:
  Reorderer(ArrayRef<ListScatter> scatters, Value order);

  void run();

private:
  /// Whether each operand of an op has the list; nothing if the op mixes its entries.
  std::optional<SmallVector<bool>> findListOperands(Operation *op) const;
  bool mayRepeat(Operation *op) const;
  Value reorder(Value value, Operation *user);

  ArrayRef<ListScatter> scatters;
  Ints list;
  Value order;
  /// The ops that get a copy, and those of them that are not needed besides.
  DenseSet<Operation *> copied, replaced;
  DenseMap<Value, Value> copies;
};

} // namespace

/// Looks through what frameworks do to indices, such as counting negative ones from the end. Any
/// keys give the right result, and these give an order that serves all such variants.
static Value findKeys(Value indices) {
  llvm::SmallSetVector<Value, 8> values, sources;
  values.insert(indices);
  for (size_t next = 0; next < values.size(); ++next) {
    Operation *op = values[next].getDefiningOp();
    auto isIndex = [&](Value x) {
      Type element = getElementTypeOrSelf(x);
      return getSize(x) == 1 ||
             (getSize(x) == getSize(indices) &&
              (element.isInteger(1) || element == getElementTypeOrSelf(indices)));
    };
    if (isa_and_nonnull<AddOp, BroadcastInDimOp, ClampOp, CompareOp, ReshapeOp, SelectOp>(op) &&
        llvm::all_of(op->getOperands(), isIndex))
      values.insert_range(
          llvm::make_filter_range(op->getOperands(), [](Value x) { return getSize(x) > 1; }));
    else
      sources.insert(values[next]);
  }
  return sources.size() == 1 ? sources[0] : indices;
}

std::optional<ListScatter> ListScatter::match(ScatterOp op) {
  ScatterDimensionNumbersAttr numbers = op.getScatterDimensionNumbers();
  Operation *combiner = getSoleCombiner(op.getUpdateComputation());
  if (!combiner || !isCommutativeMonoid(combiner) || op.getUniqueIndices() ||
      op.getIndicesAreSorted() || !hasPlainTypes(op) ||
      numbers.getScatterDimsToOperandDims().size() != 1 || !numbers.getInputBatchingDims().empty())
    return std::nullopt;
  Ints windows = numbers.getUpdateWindowDims();
  Ints list = getSizes(op.getUpdates()[0]).drop_back(windows.size());
  if ((!windows.empty() && windows.front() != std::ssize(list)) ||
      numbers.getIndexVectorDim() != std::ssize(list) || getSize(op.getUpdates()[0]) == 0 ||
      !llvm::isInt<32>(llvm::product_of(list)))
    return std::nullopt;
  return ListScatter{op, list, findKeys(op.getScatterIndices())};
}

int64_t ListScatter::getRowBytes() const {
  return countPackedBytes(ScatterOp(op).getUpdates()[0]) / llvm::product_of(list);
}

double ListScatter::estimateSaving(const TargetInfo &target) const {
  // Even sorted, a run that passes from one thread to the next takes two updates.
  constexpr double kUnmerged = 0.25;
  Value result = op->getResult(0);
  int64_t dim = ScatterOp(op).getScatterDimensionNumbers().getScatterDimsToOperandDims()[0];
  auto count = double(llvm::product_of(list));
  double saved = count * (1 - kUnmerged) - double(getSizes(result)[dim]);
  // A block collects the updates of a small target in shared memory anyway.
  if (saved <= 0 || countPackedBytes(result) <= target.maxTileBytes)
    return 0;
  return saved * double(std::max(kSectorBytes, getRowBytes())) / target.bytesPerMicrosecond;
}

/// Four rounds of a radix sort, and the gathers that follow from it.
static double estimateSort(int64_t count, const TargetInfo &target) {
  constexpr double kLaunches = 24, kBytes = 200;
  return kLaunches * target.launchMicroseconds +
         kBytes * double(count) / target.bytesPerMicrosecond;
}

/// The outermost loop around `user` in which a value is the same in each trip, or else `user`.
static Operation *leaveLoops(Value value, Operation *user) {
  while (isa<WhileOp>(user->getParentOp()) && isDefinedOutside(user->getParentOp(), value))
    user = user->getParentOp();
  return user;
}

static double countTrips(Operation *inner, Operation *outer) {
  // A solver that runs until it converges rarely takes fewer.
  constexpr int64_t kFewestTrips = 16;
  double trips = 1;
  for (Operation *op = inner; op != outer;) {
    std::optional<CountedLoop> counted = CountedLoop::match(cast<WhileOp>(op = op->getParentOp()));
    trips *= double(counted ? counted->getTrips() : kFewestTrips);
  }
  return trips;
}

/// The places of the keys in rising order. Many lists come sorted, and then skip the sort.
static Value buildOrder(array::Builder &b, Value source) {
  Array keys = Array(b, source).reshape(getSize(source));
  int64_t count = keys.getSizes()[0];
  Array isSorted = (keys.slice(0, 0, count - 1) <= keys.slice(0, 1, count))
                       .reduce(AndOp::getOperationName(), array::full(b, {}, b.getI1Type(), 1), 0);
  auto choice = IfOp::create(b, TypeRange{keys.getType().clone(b.getI32Type())}, Value(isSorted));
  b.createBlock(&choice.getTrueBranch());
  ReturnOp::create(b, Value(array::iota(b, count, b.getI32Type(), 0)));
  b.createBlock(&choice.getFalseBranch());
  ReturnOp::create(b, Value(sortKeys(keys).second));
  return choice.getResult(0);
}

std::optional<SmallVector<bool>> Reorderer::findListOperands(Operation *op) const {
  if (op->getNumResults() != 1 || isa<IotaOp>(op) || !isMemoryEffectFree(op) || !hasPlainTypes(op))
    return std::nullopt;
  SmallVector<size_t> counts(op->getNumOperands() + 1);
  for (const Tie &tie : getTies(op)) {
    const Place *own = llvm::find_if(tie, [&](Place place) {
      return place.first == op->getNumOperands() && place.second < std::ssize(list);
    });
    for (auto [number, dim] : own == tie.end() ? Tie() : tie) {
      if (dim != own->second ||
          (number < op->getNumOperands() && getSizes(op->getOperand(number))[dim] != list[dim]))
        return std::nullopt;
      ++counts[number];
    }
  }
  if (counts.pop_back_val() != list.size() ||
      !llvm::all_of(counts, [&](size_t count) { return count == 0 || count == list.size(); }))
    return std::nullopt;
  return llvm::map_to_vector(counts, [](size_t count) { return count > 0; });
}

/// Whether an op is better computed in both orders than gathered from the old one. Short rows would
/// waste most of each sector. But a sum may round differently the second time, and programs
/// compare a maximum with what it was taken of.
bool Reorderer::mayRepeat(Operation *op) const {
  auto isShort = [&](Value x) {
    return countPackedBytes(x) < kSectorBytes * llvm::product_of(list);
  };
  auto adds = [](ListScatter each) {
    return isa<AddOp>(getSoleCombiner(each.op.getUpdateComputation()));
  };
  return isa<GatherOp, BroadcastInDimOp, ReshapeOp>(op) ||
         ((isElementwise(op) || (isa<ReduceOp>(op) && llvm::all_of(scatters, adds))) &&
          llvm::all_of(op->getOperands(), isShort));
}

Reorderer::Reorderer(ArrayRef<ListScatter> scatters, Value order)
    : scatters(scatters), list(scatters.front().list), order(order) {
  DenseSet<OpOperand *> uses;
  for (ListScatter scatter : scatters) {
    replaced.insert(scatter.op);
    uses.insert_range(llvm::make_pointer_range(scatter.op->getOpOperands().drop_front()));
  }
  for (Operation &op : llvm::reverse(*scatters.front().op->getBlock())) {
    auto isReordered = [&](OpOperand &use) { return uses.contains(&use); };
    auto isReplaced = [&](OpOperand &use) {
      return isReordered(use) && replaced.contains(use.getOwner());
    };
    std::optional<SmallVector<bool>> operands =
        llvm::any_of(op.getUses(), isReordered) ? findListOperands(&op) : std::nullopt;
    bool goes = llvm::all_of(op.getUses(), isReplaced);
    if (!operands || (!goes && !mayRepeat(&op)))
      continue;
    copied.insert(&op);
    if (goes)
      replaced.insert(&op);
    for (auto [use, hasList] : llvm::zip_equal(op.getOpOperands(), *operands))
      if (hasList)
        uses.insert(&use);
  }
}

Value Reorderer::reorder(Value value, Operation *user) {
  if (Value known = copies.lookup(value))
    return known;
  Operation *op = value.getDefiningOp();
  if (auto spread = dyn_cast_or_null<BroadcastInDimOp>(op);
      spread && getSize(spread.getOperand()) == 1)
    return value;
  if (!copied.contains(op)) {
    Operation *place = leaveLoops(order, user), *own = leaveLoops(value, user);
    array::Builder b(value.getLoc(), place->isAncestor(own) ? own : place);
    int64_t count = llvm::product_of(list);
    return copies[value] = Array(b, value)
                               .reshape({count, getSize(value) / count})
                               .take(0, {b, order})
                               .reshape(getSizes(value));
  }
  SmallVector<Value> operands = op->getOperands();
  SmallVector<bool> haveList = *findListOperands(op);
  for (auto [operand, hasList] : llvm::zip_equal(operands, haveList))
    operand = hasList ? reorder(operand, user) : operand;
  Operation *copy = OpBuilder(user).clone(*op);
  copy->setOperands(operands);
  return copies[value] = copy->getResult(0);
}

void Reorderer::run() {
  for (ListScatter scatter : scatters)
    for (OpOperand &use : scatter.op->getOpOperands().drop_front())
      use.set(reorder(use.get(), scatter.op));
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*scatters.front().op->getBlock())))
    if (copied.contains(&op) && op.use_empty())
      op.erase();
}

/// Sorts the list for which that pays most. Returns whether there was one.
static bool sortBestList(Block &block, DenseSet<Operation *> &done, const TargetInfo &target) {
  SmallVector<ListScatter> scatters;
  for (ScatterOp op : block.getOps<ScatterOp>())
    if (std::optional<ListScatter> scatter = ListScatter::match(op); scatter && !done.contains(op))
      scatters.push_back(*scatter);
  DenseMap<Value, double> savings;
  const ListScatter *best = nullptr;
  double most = 0;
  for (const ListScatter &scatter : scatters)
    savings[scatter.keys] += scatter.estimateSaving(target);
  for (const ListScatter &scatter : scatters)
    if (double gain =
            savings[scatter.keys] * countTrips(scatter.op, leaveLoops(scatter.keys, scatter.op)) -
            estimateSort(getSize(scatter.keys), target);
        gain > most)
      std::tie(best, most) = std::pair(&scatter, gain);
  if (!best)
    return false;

  // Long rows are computed only once, so the other scatters of their list come along.
  ListScatter first = *best;
  bool hasLongRows = llvm::any_of(scatters, [&](const ListScatter &scatter) {
    return scatter.keys == first.keys && scatter.getRowBytes() >= kSectorBytes;
  });
  llvm::erase_if(scatters, [&](const ListScatter &scatter) {
    return scatter.list != first.list || scatter.op->isBeforeInBlock(first.op) ||
           (scatter.keys != first.keys && !hasLongRows);
  });
  array::Builder b(first.op.getLoc(), leaveLoops(first.keys, first.op));
  Reorderer(scatters, buildOrder(b, first.keys)).run();
  for (ListScatter scatter : scatters) {
    scatter.op.setIndicesAreSorted(scatter.keys == first.keys);
    done.insert(scatter.op);
  }
  return true;
}

namespace {

struct HloSortScatters : TargetPass<hlogpu::impl::HloSortScattersBase<HloSortScatters>> {
  using TargetPass::TargetPass;

  void runFor(const TargetInfo &info) override {
    llvm::SetVector<Block *> blocks;
    getOperation().walk([&](ScatterOp op) {
      if (info.isGpu() && !info.isOneBlock && !op->getParentOfType<FusionOp>())
        blocks.insert(op->getBlock());
    });
    DenseSet<Operation *> done;
    for (Block *block : blocks)
      while (sortBestList(*block, done, info))
        ;
  }
};

} // namespace
