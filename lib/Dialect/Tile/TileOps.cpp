//===- TileOps.cpp - The syntax and the verifiers of the tile dialect -----===//

#include "HloGpu/Dialect/Tile/TileOps.h"

#include "HloGpu/Dialect/Kernel/Tiles.h"

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::tile;
using kernel::verifySignature;

#include "HloGpu/Dialect/Tile/TileDialect.cpp.inc"

void TileDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "HloGpu/Dialect/Tile/TileOps.cpp.inc"
      >();
}

static ParseResult parseSum(OpAsmParser &parser,
                            SmallVectorImpl<OpAsmParser::UnresolvedOperand> &terms,
                            DenseI64ArrayAttr &weights) {
  SmallVector<int64_t> numbers;
  int64_t constant = 0;
  do {
    int64_t number = 1;
    OptionalParseResult isNumber = parser.parseOptionalInteger(number);
    if (isNumber.has_value() && failed(*isNumber))
      return failure();
    if (isNumber.has_value() && parser.parseOptionalStar()) {
      constant += number;
      continue;
    }
    numbers.push_back(number);
    if (parser.parseOperand(terms.emplace_back()))
      return failure();
  } while (succeeded(parser.parseOptionalPlus()));
  numbers.push_back(constant);
  weights = parser.getBuilder().getDenseI64ArrayAttr(numbers);
  return success();
}

static void printSum(OpAsmPrinter &printer, Operation *, ValueRange terms,
                     ArrayRef<int64_t> weights) {
  llvm::ListSeparator plus(" + ");
  for (auto [term, weight] : llvm::zip(terms, weights)) {
    printer << StringRef(plus);
    if (weight != 1)
      printer << weight << " * ";
    printer << term;
  }
  if (weights.back() || terms.empty())
    printer << StringRef(plus) << weights.back();
}

static ParseResult parseSameTypes(OpAsmParser &, ArrayRef<Type> given,
                                  SmallVectorImpl<Type> &same) {
  same.assign(given);
  return success();
}

static void printSameTypes(OpAsmPrinter &, Operation *, TypeRange, TypeRange) {}

#define GET_OP_CLASSES
#include "HloGpu/Dialect/Tile/TileOps.cpp.inc"

MemRefType KernelOp::getBufferType(Type tensor) {
  auto type = cast<ShapedType>(tensor);
  Type element = type.getElementType();
  return MemRefType::get(type.getNumElements(),
                         element.isIndex() ? kernel::getStorageType(element) : element);
}

void KernelOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  size_t inputs = getInputs().size();
  for (auto [number, argument] : llvm::enumerate(region.getArguments()))
    setName(argument, number < inputs ? "in" + std::to_string(number)
                                      : "out" + std::to_string(number - inputs));
}

void PartOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  for (auto [argument, name] :
       llvm::zip(llvm::reverse(region.getArguments()), std::array{"j", "i", "batch"}))
    setName(argument, name);
}

LogicalResult KernelOp::verifyRegions() {
  SmallVector<Type> buffers;
  for (Value tensor : llvm::concat<Value>(getInputs(), getOutputs()))
    buffers.push_back(getBufferType(tensor.getType()));
  if (!llvm::equal(getBody()->getArgumentTypes(), buffers))
    return emitOpError() << "has a body that takes (" << getBody()->getArgumentTypes()
                         << "), expected (" << buffers << ")";
  if (getUpdates().size() != getInits().size())
    return emitOpError() << "updates " << getUpdates().size() << " results, but has "
                         << getInits().size() << " inits";
  int64_t previous = -1;
  for (auto [number, init] : llvm::zip_equal(getUpdates(), getInits()))
    if (number <= std::exchange(previous, number) || number >= getNumResults() ||
        getBufferType(init.getType()) != getBufferType(getType(number)))
      return emitOpError() << "must update results in rising order, each as large as its init";

  SmallVector<PartOp> parts;
  for (Operation &op : *getBody()) {
    if (!isa<PartOp, ScratchOp>(op))
      return op.emitOpError() << "must be inside a 'tile.part'";
    auto part = dyn_cast<PartOp>(op);
    if (!part)
      continue;
    if (part.getFollows() && *part.getFollows() >= parts.size())
      return part.emitOpError() << "must follow an earlier part";
    parts.push_back(part);
  }
  for (PartOp part : parts)
    if (isa<kernel::TilingAttr>(part.getSchedule()) && parts.size() > 1)
      return part.emitOpError() << "has a tiling, so it must be its kernel's only part";
  return success();
}

LogicalResult ScratchOp::verify() {
  return getType().hasStaticShape() ? success() : emitOpError() << "must have a static size";
}

LogicalResult ShuffleOp::verify() {
  PartOp part = (*this)->getParentOfType<PartOp>();
  if (!part.getRunsLoop() || part.getBody()->getNumArguments() != 2 ||
      getAxis() != part.getBody()->getArgument(1))
    return emitOpError() << "must name the inner axis of a part that runs a loop";
  return success();
}

static bool isAxis(Value value) {
  return isa<BlockArgument>(value) && isa<PartOp, ProductOp>(value.getParentBlock()->getParentOp());
}

/// Whether the op has a meaning in a part under this kind of schedule.
static bool isAllowed(Operation *op, bool isProduct) {
  if (isa<ProductOp, AttentionOp>(op))
    return isProduct;
  if (isa<ReduceOp, ScanOp, SortOp, LoopOp, MemberOp, VersionOp, BlockOp>(op))
    return !isProduct;
  auto isScalar = [](Type type) { return type.isSignlessIntOrFloat(); };
  return isa<TileDialect>(op->getDialect()) || isa<kernel::YieldOp>(op) ||
         (op->getNumResults() == 1 &&
          op->getNumOperands() + op->hasTrait<OpTrait::ConstantLike>() && !op->getNumRegions() &&
          isMemoryEffectFree(op) && isScalar(op->getResult(0).getType()) &&
          llvm::all_of(op->getOperandTypes(), isScalar));
}

static LogicalResult verifyVariants(PartOp part) {
  auto members = llvm::to_vector(part.getOps<MemberOp>());
  auto getElements = [](MemberOp member) {
    return llvm::map_to_vector(member.getBuffers(),
                               [](Value v) { return getElementTypeOrSelf(v); });
  };
  for (MemberOp member : members)
    if (getElements(member) != getElements(members.front()) ||
        int64_t(member.getExtent()) > part.getExtents().back())
      return member.emitOpError() << "must have buffers like the first member's, and fit its part";
  ArrayRef<int64_t> whole = part.getExtents(), longer = whole;
  for (VersionOp version : part.getOps<VersionOp>()) {
    ArrayRef<int64_t> own = version.getExtents();
    auto shortens = [&](size_t axis) {
      return own[axis] < longer[axis] && own[1 - axis] == whole[1 - axis];
    };
    if (own.size() != 2 || !(shortens(0) || shortens(1)) || !members.empty())
      return version.emitOpError() << "must shorten one axis of a part without members";
    longer = own;
  }
  return success();
}

LogicalResult PartOp::verifyRegions() {
  bool isProduct = isa<kernel::TilingAttr>(getSchedule());
  size_t axes = isProduct ? 3 : 2;
  if (getExtents().size() != axes ||
      !llvm::equal(getBody()->getArgumentTypes(),
                   SmallVector<Type>(axes, IndexType::get(getContext()))))
    return emitOpError() << "must have " << axes << " extents, and an index argument for each";
  if (isProduct && llvm::count_if(*getBody(), llvm::IsaPred<ProductOp, AttentionOp>) != 1)
    return emitOpError() << "has a tiling, so it must hold one product or attention";
  if (getOps<StoreOp>().empty() && getOps<LoopOp>().empty())
    return emitOpError() << "stores nothing";
  WalkResult walk = getBody()->walk([&](Operation *op) -> WalkResult {
    if (!isAllowed(op, isProduct))
      return op->emitOpError() << "has no meaning in this part";
    auto store = dyn_cast<StoreOp>(op);
    ValueRange axes = store                                        ? store.getAxes()
                      : isa<ReduceOp, ScanOp, SortOp, BlockOp>(op) ? op->getOperands().take_front()
                                                                   : ValueRange();
    if (!llvm::all_of(axes, isAxis))
      return op->emitOpError() << "must name axes of its part";
    return success();
  });
  return failure(walk.wasInterrupted() || failed(verifyVariants(*this)));
}

LogicalResult LoadOp::verify() {
  if (getType() != getBuffer().getType().getElementType())
    return emitOpError() << "gives " << getType() << " from " << getBuffer().getType();
  return success();
}

/// For a region that takes two sets of values.
static LogicalResult verifyCombiner(Operation *op, TypeRange set, TypeRange results) {
  if (set.empty())
    return op->emitOpError() << "has no values";
  return verifySignature(op, llvm::to_vector(llvm::concat<Type>(set, set)), results);
}

LogicalResult StoreOp::verifyRegions() {
  auto elements =
      llvm::map_to_vector(getBuffers(), [](Value v) { return getElementTypeOrSelf(v); });
  if (elements.empty() || !llvm::equal(getValues().getTypes(), elements))
    return emitOpError() << "stores (" << getValues().getTypes() << "), expected (" << elements
                         << ")";
  if (!getOffset().getDefiningOp<IndexOp>())
    return emitOpError() << "must take its offset from a 'tile.index'";
  if (!getGuard() && (!getCombiner().empty() || getAtomic() || getSerial()))
    return emitOpError() << "is a scatter, so it needs a guard";
  auto part = dyn_cast<PartOp>((*this)->getParentOp());
  if (getBandSum() && (!part || !isa<kernel::TilingAttr>(part.getSchedule()) || getGuard() ||
                       getAxes().size() != 2 || elements.size() != 1 || !elements[0].isF32()))
    return emitOpError() << "sums bands only of one f32 for each row and column of a product";
  if (getCopies().has_value() != getWindow().has_value() ||
      ((getCopies() || getSlots()) && !(getNeutral() && getAtomic())))
    return emitOpError() << "collects updates only if it is atomic and has a neutral element, "
                            "and has copies only of a window";
  return getCombiner().empty() ? success() : verifyCombiner(*this, elements, elements);
}

LogicalResult ReduceOp::verifyRegions() {
  if (getNeutral() && !llvm::equal(getResultTypes(), TypeRange(getNeutral()->getType())))
    return emitOpError() << "has a neutral element, so it must have one result of that type";
  if (!llvm::equal(getInits().getTypes(), getResultTypes()))
    return emitOpError() << "must have one init like each of its results";
  return verifyCombiner(*this, getResultTypes(), getResultTypes());
}

LogicalResult ScanOp::verifyRegions() {
  return verifyCombiner(*this, getResultTypes(), getResultTypes());
}

LogicalResult SortOp::verifyRegions() {
  return verifyCombiner(*this, getResultTypes(), IntegerType::get(getContext(), 1));
}

LogicalResult LoopOp::verifyRegions() {
  if (getConditional() && (getInits().empty() || !getInits().back().getType().isInteger(1)))
    return emitOpError() << "is conditional, so its state must end in an i1";
  SmallVector<Type> arguments{IndexType::get(getContext())};
  llvm::append_range(arguments, getResultTypes());
  return verifySignature(*this, arguments, getResultTypes());
}

/// The types that a region ends with, padded with f32 up to `count`.
static SmallVector<Type> getYielded(Region &region, size_t count) {
  SmallVector<Type> types(region.front().back().getOperandTypes());
  types.resize(std::max(count, types.size()), Float32Type::get(region.getContext()));
  return types;
}

static LogicalResult verifyFactors(Operation *op, size_t positions, size_t more = 0) {
  Type factor = getYielded(op->getRegion(0), 1).front(), sum = op->getResult(0).getType();
  if (!factor.isIntOrFloat() || (factor != sum && kernel::getSumType(factor) != sum))
    return op->emitOpError() << "cannot sum products of " << factor << " in " << sum;
  SmallVector<Type> yielded{factor, factor};
  yielded.append(std::min<size_t>(more, 2), more == 1 ? sum : factor);
  return verifySignature(op, SmallVector<Type>(positions, IndexType::get(op->getContext())),
                         yielded);
}

/// What a chain yields besides its own two factors.
static size_t countFurther(ProductOp op) {
  bool isChain = op && !op.getFactors().getOps<ProductOp>().empty();
  return isChain ? getYielded(op.getFactors(), 2).size() - 2 : 0;
}

LogicalResult SiblingOp::verify() {
  if (countFurther(getSum().getDefiningOp<ProductOp>()) != 2 || !getType().isF32())
    return emitOpError() << "needs a chain that yields four values, and sums in f32";
  return success();
}

LogicalResult MaximumOp::verify() {
  return getSum().getDefiningOp<AttentionOp>() ? success() : emitOpError() << "needs an attention";
}

LogicalResult TotalOp::verify() {
  if (!getSum().getDefiningOp<AttentionOp>() &&
      countFurther(getSum().getDefiningOp<ProductOp>()) != 1)
    return emitOpError() << "needs an attention, or a chain that yields three values";
  return success();
}

LogicalResult ProductOp::verifyRegions() {
  if (failed(verifyFactors(*this, 1, countFurther(*this))))
    return failure();
  auto inner = llvm::to_vector(getFactors().getOps<ProductOp>());
  bool isInner = isa<ProductOp>((*this)->getParentOp());
  if (inner.size() > (isInner ? 0 : 2))
    return emitOpError() << "may hold two inner products, which hold none";
  if (inner.empty() && !getFactors().getOps<StoreOp>().empty())
    return emitOpError() << "holds a store, so it needs an inner product";
  for (ProductOp product : inner)
    if (!product.getType().isF32() || !getType().isF32() ||
        getYielded(product.getFactors(), 1)[0] != getYielded(getFactors(), 1)[0])
      return product.emitOpError() << "must sum in f32, and have factors like the outer product's";
  return success();
}

LogicalResult AttentionOp::verifyRegions() {
  if (failed(verifyFactors(*this, 2)))
    return failure();
  Builder b(getContext());
  SmallVector<Type> given = getYielded(getTerms(), 2);
  SmallVector<Type> wanted{isa<FloatType>(given[0]) ? given[0] : b.getF32Type(),
                           getYielded(getFactors(), 1).front()};
  if (given.size() > 2)
    wanted.push_back(b.getI1Type());
  if (failed(verifySignature(*this, {b.getIndexType(), b.getF32Type()}, wanted, /*region=*/1)))
    return failure();
  if (getScaled().empty())
    return success();
  Type weight = getScaled().getNumArguments() == 2 ? getScaled().getArgument(1).getType() : Type();
  return verifySignature(*this,
                         {b.getIndexType(), isa_and_nonnull<Float16Type, BFloat16Type>(weight)
                                                ? weight
                                                : b.getF32Type()},
                         wanted[1], /*region=*/2);
}
