#include "BlockBuilder.h"

#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Kernel/Shuffle.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace hlogpu;

BlockBuilder::BlockBuilder(Operation *step, int64_t threads, int64_t warpSize)
    : ImplicitLocOpBuilder(step->getLoc(), step), threads(threads), warpSize(warpSize),
      thread(gpu::ThreadIdOp::create(*this, gpu::Dimension::x)),
      function(step->getParentOfType<gpu::GPUFuncOp>()) {}

Value BlockBuilder::index(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }

Value BlockBuilder::div(Value value, int64_t divisor) {
  return createOrFold<arith::DivUIOp>(value, index(divisor));
}

Value BlockBuilder::rem(Value value, int64_t divisor) {
  return createOrFold<arith::RemUIOp>(value, index(divisor));
}

Value BlockBuilder::join(Value major, int64_t factor, Value minor) {
  auto nsw = arith::IntegerOverflowFlags::nsw;
  return createOrFold<arith::AddIOp>(createOrFold<arith::MulIOp>(major, index(factor), nsw), minor,
                                     nsw);
}

Value BlockBuilder::isBelow(Value value, int64_t limit) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, value, index(limit));
}

void BlockBuilder::when(Value condition, function_ref<void()> body) {
  InsertionGuard restore(*this);
  setInsertionPointToStart(scf::IfOp::create(*this, condition).thenBlock());
  body();
}

SmallVector<Scalars> BlockBuilder::getLanes(ValueRange values) {
  auto vector = dyn_cast<VectorType>(values.front().getType());
  if (!vector)
    return {Scalars(values)};
  SmallVector<Scalars> lanes(vector.getNumElements());
  for (auto [number, lane] : llvm::enumerate(lanes))
    for (Value value : values)
      lane.push_back(createOrFold<vector::ExtractOp>(value, int64_t(number)));
  return lanes;
}

Scalars BlockBuilder::fromLanes(ArrayRef<Scalars> lanes, TypeRange types) {
  if (!isa<VectorType>(types.front()))
    return lanes.front();
  Scalars values;
  for (size_t number : llvm::seq(types.size()))
    values.push_back(vector::FromElementsOp::create(
        *this, types[number],
        llvm::map_to_vector(lanes, [&](const Scalars &lane) { return lane[number]; })));
  return values;
}

Scalars BlockBuilder::combine(Region &combiner, ValueRange lhs, ValueRange rhs) {
  IRMapping mapping;
  mapping.map(combiner.getArguments(), llvm::concat<Value>(lhs, rhs));
  for (Operation &op : combiner.front().without_terminator())
    clone(op, mapping);
  return llvm::map_to_vector<2>(combiner.front().getTerminator()->getOperands(),
                                [&](Value value) { return mapping.lookupOrDefault(value); });
}

Scalars BlockBuilder::shuffle(ValueRange values, gpu::ShuffleMode mode, Value offset,
                              bool isInRow) {
  offset = createOrFold<arith::IndexCastOp>(getI32Type(), offset);
  return llvm::map_to_vector<2>(values, [&](Value value) {
    return kernel::shuffle(*this, value, mode, offset, warpSize, isInRow);
  });
}

Scalars BlockBuilder::select(Value condition, ValueRange ifTrue, ValueRange ifFalse) {
  Scalars chosen;
  for (auto [yes, no] : llvm::zip_equal(ifTrue, ifFalse))
    chosen.push_back(createOrFold<arith::SelectOp>(condition, yes, no));
  return chosen;
}

Scalars BlockBuilder::allocate(TypeRange types, int64_t size) {
  auto space = getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  return llvm::map_to_vector<2>(types, [&](Type type) -> Value {
    if (nextArray == allArrays.size())
      allArrays.push_back(function.addWorkgroupAttribution(
          MemRefType::get(size, kernel::getStorageType(type), AffineMap(), space), getLoc()));
    return allArrays[nextArray++];
  });
}

void BlockBuilder::store(ValueRange values, ValueRange arrays, Value slot) {
  for (auto [value, array] : llvm::zip_equal(values, arrays)) {
    Value stored =
        value.getType().isInteger(1) ? arith::ExtUIOp::create(*this, getI8Type(), value) : value;
    memref::StoreOp::create(*this, stored, array, slot);
  }
}

Scalars BlockBuilder::load(TypeRange types, ValueRange arrays, Value slot, Value rank) {
  Scalars values;
  for (auto [type, array] : llvm::zip_equal(types, arrays)) {
    Value stored = rank ? Value(kernel::ClusterLoadOp::create(*this, getElementTypeOrSelf(array),
                                                              array, slot, rank))
                        : memref::LoadOp::create(*this, array, slot);
    values.push_back(type.isInteger(1) ? arith::TruncIOp::create(*this, type, stored) : stored);
  }
  return values;
}
