// convert-kernel-to-loops: the kernel dialect's ops on tensors, in their simplest serial form.

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Conversion/Reference.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Library/LibraryOps.h"
#include "HloGpu/Support/Sizes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace hlogpu {
#define GEN_PASS_DEF_CONVERTKERNELTOLOOPS
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

using Values = SmallVector<Value>;

class LoopBuilder : public ImplicitLocOpBuilder {
public:
  explicit LoopBuilder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  template <typename Op, typename... Args>
  Value make(Args &&...args) {
    return Op::create(*this, getLoc(), std::forward<Args>(args)...)->getResult(0);
  }
  Value index(int64_t value) { return make<arith::ConstantIndexOp>(value); }
  Value add(Value x, Value y) { return make<arith::AddIOp>(x, y); }
  Value min(Value x, Value y) { return make<arith::MinSIOp>(x, y); }
  Value less(Value x, Value y) { return make<arith::CmpIOp>(arith::CmpIPredicate::slt, x, y); }
  Value select(Value condition, Value x, Value y) { return make<arith::SelectOp>(condition, x, y); }

  Values loop(Value start, Value end, Value step, ValueRange state,
              function_ref<Values(Value, ValueRange)> body) {
    auto op = scf::ForOp::create(*this, start, end, step, state,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
    InsertionGuard restore(*this);
    setInsertionPointToEnd(op.getBody());
    scf::YieldOp::create(*this, body(op.getInductionVar(), op.getRegionIterArgs()));
    return op.getResults();
  }

  /// Visits the points of `sizes` in row-major order.
  Values nest(ArrayRef<int64_t> sizes, ValueRange state,
              function_ref<Values(Values, ValueRange)> body, const Values &outer = {}) {
    if (outer.size() == sizes.size())
      return body(outer, state);
    return loop(index(0), index(sizes[outer.size()]), index(1), state,
                [&](Value i, ValueRange now) {
                  Values point(outer);
                  point.push_back(i);
                  return nest(sizes, now, body, point);
                });
  }

  Values read(ValueRange tensors, ValueRange point) {
    return llvm::map_to_vector(tensors, [&](Value x) { return make<tensor::ExtractOp>(x, point); });
  }

  Values write(ValueRange elements, ValueRange tensors, ValueRange point) {
    Values written;
    for (auto [element, tensor] : llvm::zip_equal(elements, tensors))
      written.push_back(make<tensor::InsertOp>(element, tensor, point));
    return written;
  }

  Values apply(Region &region, ValueRange first, ValueRange second = {}) {
    IRMapping copies;
    copies.map(region.getArguments().take_front(first.size()), first);
    copies.map(region.getArguments().take_back(second.size()), second);
    for (Operation &op : region.front().without_terminator())
      clone(op, copies);
    return llvm::map_to_vector(region.front().back().getOperands(),
                               [&](Value result) { return copies.lookup(result); });
  }
};

Values lower(LoopBuilder &b, kernel::ScatterOp op) {
  ArrayRef<int64_t> sizes = getSizes(op.getResult(0));
  if (llvm::is_contained(sizes, 0))
    return op.getInits();
  return b.nest(getSizes(op.getValid()), op.getInits(),
                [&](const Values &from, ValueRange results) {
                  // An update that is not valid writes element 0 back as it is.
                  Value valid = b.read(op.getValid(), from)[0];
                  Value offset = b.select(valid, b.read(op.getOffsets(), from)[0], b.index(0));
                  Values to(sizes.size());
                  for (auto [position, size] : llvm::reverse(llvm::zip_equal(to, sizes))) {
                    position = b.make<arith::RemUIOp>(offset, b.index(size));
                    offset = b.make<arith::DivUIOp>(offset, b.index(size));
                  }
                  Values old = b.read(results, to);
                  Values combined = b.apply(op.getCombiner(), old, b.read(op.getUpdates(), from));
                  for (auto [element, kept] : llvm::zip_equal(combined, old))
                    element = b.select(valid, element, kept);
                  return b.write(combined, results, to);
                });
}

Values lower(LoopBuilder &b, kernel::ScanOp op) {
  SmallVector<int64_t> steps(getSizes(op.getResult(0)));
  size_t dim = op.getDimension();
  --steps[dim];
  return b.nest(steps, op.getInputs(), [&](Values previous, ValueRange results) {
    if (op.getReverse())
      previous[dim] = b.make<arith::SubIOp>(b.index(steps[dim]), previous[dim]);
    Values next(previous);
    next[dim] = b.add(previous[dim], b.index(op.getReverse() ? -1 : 1));
    Values earlier = b.read(results, previous);
    return b.write(b.apply(op.getCombiner(), earlier, b.read(results, next)), results, next);
  });
}

/// A bottom-up merge sort of each row's positions, between the two halves of `order`.
template <typename SortOp>
Values lower(LoopBuilder &b, SortOp op) {
  ArrayRef<int64_t> sizes = getSizes(op.getOperand(0));
  int64_t length = sizes.back(), passes = length ? llvm::Log2_64_Ceil(length) : 0;
  Value order = b.make<memref::AllocOp>(MemRefType::get({2, length}, b.getIndexType()));
  Value zero = b.index(0), one = b.index(1), end = b.index(length), last = b.index(length - 1);
  auto load = [&](Value half, Value i) { return b.make<memref::LoadOp>(order, Values{half, i}); };
  auto at = [](Values row, Value position) {
    row.push_back(position);
    return row;
  };

  auto merge = [&](const Values &row, Value from, Value start, Value middle, Value stop) {
    Value to = b.make<arith::XOrIOp>(from, one);
    b.loop(start, stop, one, Values{start, middle}, [&](Value k, ValueRange heads) {
      Value left = load(from, b.min(heads[0], last)), right = load(from, b.min(heads[1], last));
      Values candidate = b.read(op.getInputs(), at(row, right));
      Value precedes =
          b.apply(op.getComparator(), candidate, b.read(op.getInputs(), at(row, left)))[0];
      Value hasRight = b.less(heads[1], stop);
      Value takesRight =
          b.select(b.less(heads[0], middle), b.make<arith::AndIOp>(hasRight, precedes), hasRight);
      memref::StoreOp::create(b, b.select(takesRight, right, left), order, Values{to, k});
      return Values{b.select(takesRight, heads[0], b.add(heads[0], one)),
                    b.select(takesRight, b.add(heads[1], one), heads[1])};
    });
    return Values();
  };

  Values empties;
  for (Value result : op.getResults())
    empties.push_back(b.make<tensor::EmptyOp>(getSizes(result), getElementTypeOrSelf(result)));
  return b.nest(sizes.drop_back(), empties, [&](const Values &row, ValueRange results) {
    b.loop(zero, end, one, {}, [&](Value i, ValueRange) {
      memref::StoreOp::create(b, i, order, Values{zero, i});
      return Values();
    });
    b.loop(zero, b.index(passes), one, {}, [&](Value pass, ValueRange) {
      Value width = b.make<arith::ShLIOp>(one, pass), from = b.make<arith::AndIOp>(pass, one);
      return b.loop(zero, end, b.add(width, width), {}, [&](Value start, ValueRange) {
        Value middle = b.min(b.add(start, width), end);
        return merge(row, from, start, middle, b.min(b.add(middle, width), end));
      });
    });
    Value kept = b.index(getSizes(op.getResult(0)).back());
    return b.loop(zero, kept, one, results, [&](Value i, ValueRange partial) {
      Values elements = b.read(op.getInputs(), at(row, load(b.index(passes % 2), i)));
      return b.write(elements, partial, at(row, i));
    });
  });
}

Values lower(LoopBuilder &b, kernel::FusionOp op) { return b.apply(op.getBody(), op.getInputs()); }

/// A global would hold every element of a splat.
std::optional<Values> fillSplat(LoopBuilder &b, arith::ConstantOp op) {
  auto values = dyn_cast<DenseElementsAttr>(op.getValue());
  if (!values || !isa<TensorType>(op.getType()) || (!values.isSplat() && !values.empty()))
    return std::nullopt;
  Value empty = b.make<tensor::EmptyOp>(getSizes(op), values.getElementType());
  if (values.empty())
    return Values{empty};
  return Values{
      b.make<linalg::FillOp>(b.make<arith::ConstantOp>(values.getSplatValue<TypedAttr>()), empty)};
}

/// The function takes a buffer for each argument and then for each result.
void passBuffers(func::FuncOp function) {
  // An empty memref has dynamic strides, so it cannot be a bare pointer. Its stand-in is not used.
  auto isEmpty = [](Value tensor) { return llvm::is_contained(getSizes(tensor), 0); };
  auto getBuffer = [&](Value tensor) {
    return MemRefType::get(isEmpty(tensor) ? ArrayRef<int64_t>() : getSizes(tensor),
                           getElementTypeOrSelf(tensor));
  };
  Block &body = function.front();
  LoopBuilder b(&body.front());
  for (BlockArgument argument : body.getArguments()) {
    Value tensor = isEmpty(argument)
                       ? b.make<tensor::EmptyOp>(getSizes(argument), getElementTypeOrSelf(argument))
                       : b.make<bufferization::ToTensorOp>(argument.getType(), argument,
                                                           /*restrict=*/true, /*writable=*/false);
    argument.replaceAllUsesExcept(tensor, tensor.getDefiningOp());
    argument.setType(getBuffer(argument));
  }
  b.setInsertionPoint(&body.back());
  for (Value result : body.back().getOperands()) {
    Value buffer = body.addArgument(getBuffer(result), result.getLoc());
    if (!isEmpty(result))
      bufferization::MaterializeInDestinationOp::create(b, Type(), result, buffer,
                                                        /*restrict=*/true, /*writable=*/true);
  }
  body.back().setOperands({});
  function.setFunctionType(b.getFunctionType(body.getArgumentTypes(), {}));
  function->setAttr("llvm.bareptr", b.getUnitAttr());
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
}

struct ConvertKernelToLoops : hlogpu::impl::ConvertKernelToLoopsBase<ConvertKernelToLoops> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!isTensorProgram(function))
      return;
    function.walk([](Operation *op) {
      std::optional<Values> results = lowerToLoops(op);
      if (!results)
        return;
      op->replaceAllUsesWith(*results);
      op->erase();
    });
    passBuffers(function);
  }
};

} // namespace

std::optional<Values> hlogpu::lowerToLoops(Operation *op) {
  LoopBuilder b(op);
  return TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case<kernel::ScatterOp, kernel::ScanOp, kernel::SortOp, kernel::ShortSortOp,
            kernel::FusionOp>([&](auto known) { return lower(b, known); })
      .Case([&](arith::ConstantOp constant) { return fillSplat(b, constant); })
      // The reference gives the results of a first run.
      .Case([&](library::RunCountOp count) {
        return Values{arith::ConstantOp::create(b, b.getZeroAttr(count.getType()))};
      })
      .Default(std::nullopt);
}
