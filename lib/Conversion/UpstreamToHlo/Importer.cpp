// The counterparts of old values, and the choice of each op's rule.

#include "Importer.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace hlogpu::import {

Arrays Importer::get(ValueRange old) {
  return llvm::map_to_vector(old, [&](Value x) { return get(x); });
}

Values Importer::lookup(ValueRange old) {
  return llvm::map_to_vector(old, [&](Value x) { return values.lookup(x); });
}

Sizes Importer::getShape(Value old) {
  Value x = values.lookup(old);
  Sizes sizes;
  for (auto [number, dim] : llvm::enumerate(hlo::getShape(x.getType())))
    sizes.push_back(
        {dim.size, dim.dynamic ? hlo::GetDimensionSizeOp::create(b, x, number) : Value()});
  return sizes;
}

Size Importer::require(std::optional<Size> size) {
  if (!size)
    refuse("a size here depends on the contents of an array, so it has no bound");
  if (size->bound < -hlo::kMaxElements || size->bound > hlo::kMaxElements)
    refuse("a size here is ", size->bound, ", which is too large");
  return *size;
}

Size Importer::getSize(OpFoldResult old) {
  auto value = dyn_cast<Value>(old);
  return require(value ? evaluator.evaluate(values.lookup(value))
                       : Size{cast<IntegerAttr>(cast<Attribute>(old)).getInt()});
}

Sizes Importer::getSizes(ArrayRef<OpFoldResult> old) {
  return llvm::map_to_vector(old, [&](OpFoldResult x) { return getSize(x); });
}

Sizes Importer::getList(Value old) {
  Value list = values.lookup(old);
  auto type = dyn_cast<RankedTensorType>(list.getType());
  if (!type || !type.hasStaticShape() || !type.getElementType().isInteger())
    refuse("expected a list of integers, found ", old.getType());
  return llvm::map_to_vector(llvm::seq(type.getNumElements()), [&](int64_t index) {
    return require(evaluator.evaluate(list, index));
  });
}

Array Importer::getIndex(OpFoldResult old) {
  auto value = dyn_cast<Value>(old);
  return value ? get(value).convert(b.getI64Type()) : toArray(b, getSize(old), b.getI64Type());
}

void Importer::define(Value old, Array x, ArrayRef<Size> given) {
  Sizes sizes(given);
  auto declared = dyn_cast<RankedTensorType>(old.getType());
  if (declared && failed(verifyCompatibleShape(declared.getShape(), x.getSizes())))
    refuse("the sizes of the parameters give ", x.getType(), " where the program has ", declared);
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (declared && !declared.isDynamicDim(dim))
      size.runtime = nullptr;
  values.map(old, setSizes(x, sizes));
}

void Importer::alignBounds(MutableArrayRef<Array> tensors, ValueRange old, int64_t skip) {
  int64_t rank = 0;
  for (Array x : tensors)
    rank = std::max(rank, x.getRank());
  for (int64_t dim : llvm::seq(rank)) {
    int64_t least = hlo::kMaxElements;
    for (Array x : tensors)
      least = x.getRank() == rank ? std::min(least, x.getSizes()[dim]) : least;
    for (auto [x, source] : llvm::zip_equal(tensors, old)) {
      if (dim == skip || x.getRank() < rank || x.getSizes()[dim] == least)
        continue;
      if (!hlo::getShape(values.lookup(source).getType())[dim].dynamic)
        refuse("the sizes of the parameters give operands of ", least, " and of ",
               x.getSizes()[dim], " elements in dimension ", dim);
      x = x.slice(dim, 0, least);
    }
  }
}

bool Importer::importElementwise(Operation *op) {
  if (op->hasTrait<OpTrait::ConstantLike>() && op->getNumResults() == 1) {
    define(op->getResult(0), importConstant(b, op));
    return true;
  }
  if (op->getNumResults() != 1 || op->getNumOperands() == 0)
    return false;
  Arrays operands = get(op->getOperands());
  alignBounds(operands, op->getOperands());
  Array result = importPointwise(op, operands);
  if (Value(result))
    define(op->getResult(0), result, getShape(op->getOperands().back()));
  return bool(Value(result));
}

void Importer::import(Operation *op) {
  b.setLoc(op->getLoc());
  if (importControl(op))
    return;
  if (llvm::is_contained({"hlo", "stablehlo", "chlo", "sdy"}, op->getName().getDialectNamespace()))
    importStableHlo(op);
  else if (isa<linalg::LinalgOp, tensor::GenerateOp>(op))
    importNest(*this, op);
  else if (!importMove(op) && !importShape(op) && !importElementwise(op))
    refuse("cannot compile '", op->getName(), "' here");
}

Values Importer::import(Block &block, ValueRange arguments) {
  Location outside = b.getLoc();
  if (block.getNumArguments() != arguments.size() || block.empty())
    refuse("expected a region with ", arguments.size(), " argument(s) and a terminator");
  values.map(block.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(block))
    import(&op);
  b.setLoc(outside);
  return lookup(block.back().getOperands());
}

} // namespace hlogpu::import
