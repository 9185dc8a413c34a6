// convert-upstream-to-hlo: the functions to import, and their boundaries.

#include "Importer.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Semantics/Lowering.h"
#include "HloGpu/Transforms/Import/Programs.h"
#include "HloGpu/Transforms/Import/UnknownSizes.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace hlogpu {
#define GEN_PASS_DEF_CONVERTUPSTREAMTOHLO
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::import;

/// `<=64x48`. An empty text is a scalar.
static hlo::Shape parseShape(Location loc, StringRef text) {
  hlo::Shape shape;
  for (StringRef rest = text.trim(); !rest.empty();) {
    hlo::Dim &dim = shape.emplace_back();
    dim.dynamic = rest.consume_front("<=");
    if (rest.consumeInteger(10, dim.size) || dim.size < 0 ||
        (dim.dynamic && dim.size > INT32_MAX) ||
        !(rest.empty() || (rest.consume_front("x") && !rest.empty())))
      refuse(loc, "expected sizes or bounds such as <=64x48 in --shapes, found '", text, "'");
  }
  return shape;
}

/// `shapes` has an entry for each parameter, or only for those with unknown sizes.
static SmallVector<Type> getParameterTypes(func::FuncOp function, StringRef shapes) {
  Location loc = function.getLoc();
  SmallVector<StringRef> entries;
  if (!shapes.empty())
    shapes.split(entries, ',');
  size_t open = llvm::count_if(function.getArgumentTypes(), hlo::isUnbounded);
  bool listsAll = entries.size() == function.getNumArguments();
  if (open && entries.empty())
    refuse(loc, "the program has ", open, " ", kUnknownSizes, ", as in --shapes='<=64x48,48x16'");
  if (!listsAll && entries.size() != open)
    refuse(loc, "--shapes has ", entries.size(), " entries, expected one for each of the ",
           function.getNumArguments(), " parameter(s), or of the ", open, " with unknown sizes");

  SmallVector<Type> types;
  const StringRef *next = entries.begin();
  for (BlockArgument parameter : function.getArguments()) {
    Type type = parameter.getType();
    StringRef entry = listsAll || hlo::isUnbounded(type) ? *next++ : "";
    auto tensor = dyn_cast<TensorType>(type);
    if (hlo::isValueType(type) && (entry.empty() || !tensor)) {
      types.push_back(type);
      continue;
    }
    if (!tensor)
      refuse(parameter.getLoc(), "expected a tensor as a parameter, found ", type);
    hlo::Shape shape =
        entry.empty() && tensor.hasStaticShape() ? hlo::getShape(tensor) : parseShape(loc, entry);
    RankedTensorType given = hlo::getTensorType(shape, importElement(loc, type));
    auto fits = [](hlo::Dim dim, int64_t size) {
      return ShapedType::isDynamic(size) || (dim.size == size && !dim.dynamic);
    };
    if (!hlo::isValueType(given) ||
        (tensor.hasRank() && !llvm::equal(shape, tensor.getShape(), fits)))
      refuse(loc, "--shapes gives parameter ", parameter.getArgNumber(), " the sizes '", entry,
             "', which do not fit ", type);
    types.push_back(hlo::isValueType(type) ? type : given);
  }
  return types;
}

/// Says compound ops by simpler ones, and leaves all others as they are.
static void prepare(func::FuncOp function) {
  batchTiles(function);
  RewritePatternSet patterns(function.getContext());
  populateCompoundOpPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
  auto config = GreedyRewriteConfig().enableFolding(false).enableConstantCSE(false);
  std::ignore = applyPatternsGreedily(function, std::move(patterns), config);
}

static void importFunction(func::FuncOp function, StringRef shapes) {
  SmallVector<Type> types = getParameterTypes(function, shapes);
  OwningOpRef<func::FuncOp> copy = function.clone();
  prepare(*copy);
  OwningOpRef<func::FuncOp> holder = function.cloneWithoutRegions();
  Region &body = holder->getBody();
  Importer importer(function);
  auto locations = llvm::map_to_vector(function.getArguments(), std::mem_fn(&Value::getLoc));
  Block *entry = importer.b.createBlock(&body, {}, types, locations);
  import::Values results = importer.import(copy->front(), entry->getArguments());
  for (auto [result, declared] : llvm::zip_equal(results, function.getResultTypes()))
    if (result.getType() != declared && hlo::isValueType(declared) &&
        hlo::areCompatible(result.getType(), declared))
      result = hlo::CopyOp::create(importer.b, declared, result);
  func::ReturnOp::create(importer.b, function.front().back().getLoc(), results);
  function.getBody().takeBody(body);
  function.setType(importer.b.getFunctionType(types, ValueRange(results)));
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != function && isOpTriviallyDead(op))
      op->erase();
  });
}

/// No kernel can be made of a linalg op that calls a function from elsewhere.
static LogicalResult checkCalls(func::FuncOp function) {
  WalkResult walk = function.walk([](func::CallOp call) -> WalkResult {
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
    if (callee && callee.isExternal() && call->getParentOfType<linalg::LinalgOp>())
      return emitError(call.getLoc())
             << "'" << call.getCallee() << "' has no body, which a kernel needs";
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

namespace {

struct ConvertUpstreamToHlo : hlogpu::impl::ConvertUpstreamToHloBase<ConvertUpstreamToHlo> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLinalgLevelDialects(registry);
    registry.insert<affine::AffineDialect, hlo::HloDialect>();
  }

  void runOnOperation() override {
    bool isChanged = false;
    for (func::FuncOp function : findPrograms(getOperation())) {
      Origin origin = getOrigin(function);
      if (origin != Origin::Lowered && failed(checkCalls(function)))
        return signalPassFailure();
      bool isNeeded = origin == Origin::Foreign || !shapes.empty();
      if (origin == Origin::Lowered || (!isNeeded && (onlyIfNeeded || origin == Origin::Plain)))
        continue;
      try {
        importFunction(function, shapes);
        isChanged = true;
      } catch (const Refusal &refusal) {
        if (!isNeeded && !refusal.reason.empty())
          continue;
        if (!refusal.reason.empty())
          emitError(refusal.loc, refusal.reason);
        return signalPassFailure();
      }
    }
    if (!isChanged)
      return markAllAnalysesPreserved();
    if (failed(convertStableHloToHlo(getOperation())))
      signalPassFailure();
  }
};

} // namespace
