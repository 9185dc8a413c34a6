//===- ScalarReader.cpp - The bodies of stages, as nodes of a graph -------===//

#include "HloGpu/Analysis/LoopReader.h"

#include "HloGpu/Analysis/Limits.h"
#include "HloGpu/Dialect/Kernel/Contraction.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace hlogpu;

static Type getNodeType(Type type) { return type.isIndex() ? kernel::getStorageType(type) : type; }

Nodes StageReader::readBlock(Block &block, Scalars &scalars, const Indices &point) {
  for (Operation &op : block.without_terminator())
    for (auto [result, node] : llvm::zip(op.getResults(), readScalarOp(&op, scalars, point)))
      scalars[result] = node;
  return llvm::map_to_vector<4>(block.getTerminator()->getOperands(),
                                [&](Value value) { return readScalar(value, scalars); });
}

Lambda StageReader::readLambda(Block &block, Location loc) {
  Nodes arguments =
      graph.getArguments(graph.algebra.addVariable({}),
                         llvm::map_to_vector(block.getArgumentTypes(), getNodeType), loc);
  Scalars scalars;
  for (auto [argument, node] : llvm::zip_equal(block.getArguments(), arguments))
    scalars[argument] = node;
  return {arguments, readBlock(block, scalars, {})};
}

/// A scalar from outside the body is read where it is first used.
NodeId StageReader::readScalar(Value value, Scalars &scalars) {
  if (auto known = scalars.find(value); known != scalars.end())
    return known->second;
  if (std::optional<NodeId> counter = LoopReader::readArgument(*this, value, {}))
    return *counter;
  if (!value.getDefiningOp())
    return fail(value, "a scalar is not computed from tensors");
  NodeId node =
      readScalarOp(value.getDefiningOp(), scalars, {})[cast<OpResult>(value).getResultNumber()];
  return scalars[value] = node;
}

/// A comparison of indices, as tests whose outcome ranges may decide.
static std::optional<NodeId> compare(ScalarGraph &graph, arith::CmpIPredicate predicate,
                                     const IndexExpr &lhs, const IndexExpr &rhs, Location loc) {
  using enum arith::CmpIPredicate;
  NodeId no = graph.getTest(-1, loc), yes = graph.getTest(0, loc);
  auto atLeast = [&](const IndexExpr &a, const IndexExpr &b) { return graph.getTest(a - b, loc); };
  bool isUnsigned = llvm::is_contained({ult, ule, ugt, uge}, predicate);
  if (isUnsigned && (graph.algebra.getRange(lhs).min < 0 || graph.algebra.getRange(rhs).min < 0))
    return std::nullopt;
  switch (predicate) {
  case sge:
  case uge:
    return atLeast(lhs, rhs);
  case sgt:
  case ugt:
    return atLeast(lhs, rhs + 1);
  case sle:
  case ule:
    return atLeast(rhs, lhs);
  case slt:
  case ult:
    return atLeast(rhs, lhs + 1);
  case eq:
    return graph.getSelect(atLeast(lhs, rhs), atLeast(rhs, lhs), no, loc);
  case ne:
    return graph.getSelect(atLeast(lhs, rhs + 1), yes, atLeast(rhs, lhs + 1), loc);
  }
  llvm_unreachable("unknown predicate");
}

/// Keeps arithmetic on indices symbolic. Returns nothing where the op must run as written.
std::optional<NodeId> StageReader::readIndexOp(Operation *op, const Nodes &operands) {
  Location loc = op->getLoc();
  IndexAlgebra &algebra = graph.algebra;
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op)) {
    Type type = getNodeType(op->getResult(0).getType());
    Node source = graph[operands[0]];
    unsigned from = source.type.getIntOrFloatBitWidth(), to = type.getIntOrFloatBitWidth();
    if (source.kind == Node::Index && to > 1 &&
        algebra.getRange(source.index).isWithin(0, llvm::maxIntN(std::min(from, to))))
      return graph.add({.kind = Node::Index, .loc = loc, .type = type, .index = source.index});
    if (from == to)
      return operands[0];
    StringRef name = from > to                     ? arith::TruncIOp::getOperationName()
                     : isa<arith::IndexCastOp>(op) ? arith::ExtSIOp::getOperationName()
                                                   : arith::ExtUIOp::getOperationName();
    return graph.getApply(name, type, operands, loc);
  }
  // A loop counts in integers, from which its trips compute the places that they read.
  auto isCount = [&](NodeId id) {
    const Node &node = graph[id];
    return (node.kind == Node::Index || node.kind == Node::Constant) && node.type.isInteger() &&
           !node.type.isInteger(1) &&
           algebra.getRange(graph.asIndex(id)).isWithin(INT32_MIN, INT32_MAX);
  };
  bool isOnIndices = llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IndexType>);
  // Random generators number their elements in 64 bits, which the ranges show to be needless.
  bool isWide = llvm::any_of(op->getOperandTypes(), [](Type type) { return type.isInteger(64); }) ||
                op->getResult(0).getType().isInteger(64);
  if (!isOnIndices && ((openLoops.empty() && !isWide) || !llvm::all_of(operands, isCount)))
    return std::nullopt;

  auto indices = llvm::map_to_vector(operands, [&](NodeId id) { return graph.asIndex(id); });
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return compare(graph, comparison.getPredicate(), indices[0], indices[1], loc);

  AffineExpr x, y, expr;
  bindSymbols(op->getContext(), x, y);
  size_t dims = 0;
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    expr = apply.getAffineMap().getResult(0);
    dims = apply.getAffineMap().getNumDims();
  } else if (isa<arith::ExtSIOp, arith::TruncIOp>(op)) {
    expr = x;
  } else if (indices.size() == 2) {
    bool isNatural = algebra.getRange(indices[0]).min >= 0 && algebra.getRange(indices[1]).min > 0;
    std::optional<bool> isOrdered = algebra.isNonNegative(indices[1] - indices[0]);
    if (algebra.isNonNegative(indices[0] - indices[1]) == true)
      isOrdered = false;
    expr =
        TypeSwitch<Operation *, AffineExpr>(op)
            .Case([&](arith::AddIOp) { return x + y; })
            .Case([&](arith::SubIOp) { return x - y; })
            .Case([&](arith::MulIOp) { return x * y; })
            .Case<arith::DivSIOp, arith::DivUIOp>(
                [&](auto) { return isNatural ? x.floorDiv(y) : nullptr; })
            .Case<arith::RemSIOp, arith::RemUIOp>([&](auto) { return isNatural ? x % y : nullptr; })
            .Case([&](arith::ShRUIOp) {
              bool isKnown = isNatural && indices[1].isConstant() && indices[1].getConstant() <= 32;
              return isKnown ? x.floorDiv(uint64_t(1) << indices[1].getConstant()) : nullptr;
            })
            .Case([&](arith::MinSIOp) { return isOrdered ? (*isOrdered ? x : y) : nullptr; })
            .Case([&](arith::MaxSIOp) { return isOrdered ? (*isOrdered ? y : x) : nullptr; })
            .Default(nullptr);
  }
  std::optional<IndexExpr> index;
  if (expr)
    index = algebra.fromAffine(expr, ArrayRef(indices).take_front(dims),
                               ArrayRef(indices).drop_front(dims));
  if (!index || isOnIndices)
    return index ? std::optional(graph.getIndex(*index, loc)) : std::nullopt;
  Type type = op->getResult(0).getType();
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits == 1 || !algebra.getRange(*index).isWithin(llvm::minIntN(bits), llvm::maxIntN(bits)))
    return std::nullopt;
  if (index->isConstant())
    return graph.getConstant(IntegerAttr::get(type, index->getConstant()), loc);
  return graph.add({.kind = Node::Index, .loc = loc, .type = type, .index = *index});
}

/// A product may only be contracted into a sum in its own body, or its only reduction. Any other
/// sum is inlined beside it in some kernels and reads it from memory in others, and would then
/// differ from itself.
static Attribute getProperties(Operation *op) {
  Attribute properties = op->getPropertiesAsAttribute();
  auto product = dyn_cast<arith::MulFOp>(op);
  if (!product || !kernel::mayContract(op) || op->hasAttr(kernel::kSummedAttr))
    return properties;
  if (Operation *sum = op->hasOneUse() ? *op->user_begin() : nullptr;
      isa_and_nonnull<arith::AddFOp, arith::SubFOp>(sum) && sum->getBlock() == op->getBlock() &&
      kernel::mayContract(sum))
    return properties;
  Builder b(op);
  auto flags = bitEnumClear(product.getFastmath(), arith::FastMathFlags::contract);
  return b.getDictionaryAttr(
      {{product.getFastmathAttrName(), b.getAttr<arith::FastMathFlagsAttr>(flags)}});
}

Nodes StageReader::readScalarOp(Operation *op, Scalars &scalars, const Indices &point) {
  Location loc = op->getLoc();
  auto readAll = [&](ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](Value value) { return readScalar(value, scalars); });
  };
  if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && isStage(op))
    return {graph.getConstant(constant.getValue(), loc)};
  if (auto index = dyn_cast<linalg::IndexOp>(op); index && index.getDim() < point.size())
    return {graph.getIndex(point[index.getDim()], loc)};
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return {read(extract.getTensor(),
                 llvm::map_to_vector<4>(readAll(extract.getIndices()),
                                        [&](NodeId id) { return graph.asIndex(id); }))};

  if (isa<ub::PoisonOp>(op))
    return {getZero(op->getResult(0))};
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && select.getFalseValue().getDefiningOp<ub::PoisonOp>()) {
    Nodes operands = readAll(op->getOperands().drop_back());
    return {getLiveValue(graph, operands[0], operands[1], loc)};
  }

  // Both sides of a branch run, which is safe because a load may miss its buffer.
  if (auto branch = dyn_cast<scf::IfOp>(op); branch && branch.getNumResults() > 0) {
    NodeId condition = readScalar(branch.getCondition(), scalars);
    if (std::optional<bool> known = graph.getKnownTruth(condition))
      return readBlock(*(*known ? branch.thenBlock() : branch.elseBlock()), scalars, point);
    Nodes values = readBlock(*branch.thenBlock(), scalars, point);
    for (auto [value, otherwise] :
         llvm::zip(values, readBlock(*branch.elseBlock(), scalars, point)))
      value = graph.getSelect(condition, value, otherwise, loc);
    return values;
  }

  auto refuse = [&] {
    return llvm::map_to_vector<4>(op->getResults(), [&](Value result) {
      return fail(result, "'" + op->getName().getStringRef() + "' cannot run inside a kernel");
    });
  };
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  if (op->getNumResults() != 1 || !isScalar(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperandTypes(), isScalar))
    return refuse();
  Nodes operands = readAll(op->getOperands());
  if (std::optional<NodeId> index = readIndexOp(op, operands))
    return {*index};
  bool isOpen = op->getNumOperands() == 0 || op->getNumRegions() != 0;
  if (!isMemoryEffectFree(op) ||
      (!OpTrait::hasElementwiseMappableTraits(op) && (isOpen || !isPure(op))))
    return refuse();

  if (isa<arith::SelectOp>(op))
    return {graph.getSelect(operands[0], operands[1], operands[2], loc)};
  if (isa<arith::MulFOp>(op) && graph.isZero(operands[0]) && graph.isZero(operands[1]))
    return {operands[0]};
  if (isa<arith::AndIOp>(op))
    for (unsigned side : {0, 1})
      if (std::optional<bool> known = graph.getKnownTruth(operands[side]))
        return {operands[*known ? 1 - side : side]};
  return {graph.add({.kind = Node::Apply,
                     .loc = loc,
                     .type = getNodeType(op->getResult(0).getType()),
                     .operands = operands,
                     .attribute = getProperties(op),
                     .name = op->getName()})};
}
