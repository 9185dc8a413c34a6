// hlogpu-outline-pieces: finds the blocks in which ops run once for each device, and decides whose
// each op is.

#include "Piece.h"

#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Dialect/Hlo/HloOps.h"

#include "mlir/IR/IRMapping.h"

namespace hlogpu {
#define GEN_PASS_DEF_OUTLINEPIECES
#include "HloGpu/Conversion/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;

namespace {

class Outliner {
public:
  Outliner(ModuleOp module, StringRef everything)
      : module(module), claims(module), everything(everything) {}

  void run(func::FuncOp entry);

private:
  /// Whether the ops in the regions of `op` see one device's share of each array.
  bool isPerDevice(Operation *op) const;
  /// Whether the op calls a function whose mark overrides `key`.
  bool holdsOtherMark(const Claims::Contents &contents, StringRef key) const {
    return key == everything &&
           llvm::any_of(contents.marks, [&](StringRef mark) { return mark != key; });
  }
  /// Inlines the calls that are only partly ours. Gives each op the key that is asked for it.
  DenseMap<Operation *, StringRef> inlineMixedCalls(Block &block, StringRef key, bool perDevice);
  void visit(Block &block, StringRef key);
  void leave(const Twine &reason, double ops) {
    left[StringAttr::get(module.getContext(), reason)] += ops;
  }

  ModuleOp module;
  Claims claims;
  StringRef everything;
  llvm::MapVector<StringAttr, double> left;
  /// The keys of all ops that compute something, where an empty one means that none was asked for.
  llvm::SmallSetVector<StringRef, 2> askedKeys;
  bool needsPartitioning = false;
};

} // namespace

bool Outliner::isPerDevice(Operation *op) const {
  auto partitions = module->getAttrOfType<IntegerAttr>("mhlo.num_partitions");
  if (!partitions || partitions.getValue().isOne())
    return true;
  // Shardy's attributes are opaque here, so the names of the manual axes are looked for in them.
  std::string manual;
  for (; op; op = op->getParentOp())
    if (auto properties = dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
        properties && properties.contains("manual_axes"))
      llvm::raw_string_ostream(manual) << properties.get("manual_axes");
  auto isAutomatic = [&](DictionaryAttr axis) {
    auto size = axis.getAs<IntegerAttr>("size");
    std::string name;
    llvm::raw_string_ostream(name) << axis.get("name");
    return WalkResult(
        failure(size && !size.getValue().isOne() && !StringRef(manual).contains(name)));
  };
  return !manual.empty() && llvm::none_of(*ModuleOp(module).getBody(), [&](Operation &mesh) {
    Attribute axes = mesh.getDiscardableAttr("stablehlo.mesh");
    return axes && axes.walk(isAutomatic).wasInterrupted();
  });
}

/// Attributes for XLA, such as a sharding or a place to run, would be lost.
static bool canInline(Operation *call, func::FuncOp callee) {
  auto isNote = [](NamedAttribute entry) { return entry.getName().strref().starts_with("jax."); };
  auto isBare = [&](ArrayAttr list) {
    return !list || llvm::all_of(list.getAsRange<DictionaryAttr>(),
                                 [&](DictionaryAttr all) { return llvm::all_of(all, isNote); });
  };
  return callee.getBody().hasOneBlock() && call->getDiscardableAttrDictionary().empty() &&
         isBare(callee.getAllArgAttrs()) && isBare(callee.getAllResultAttrs());
}

DenseMap<Operation *, StringRef> Outliner::inlineMixedCalls(Block &block, StringRef key,
                                                            bool perDevice) {
  DenseMap<Operation *, StringRef> keys;
  for (auto next = block.begin(); next != block.end();) {
    Operation *op = &*next++;
    StringRef own = keys.try_emplace(op, key).first->second;
    func::FuncOp callee = claims.getCallee(op);
    if (!callee)
      continue;
    // The outermost mark decides.
    if (own == everything && !getMark(callee).empty())
      keys[op] = own = getMark(callee);
    Claims::Contents contents = claims.get(op);
    bool isMixed = !own.empty() && (perDevice ? bool(contents.obstacle) : contents.hasManual);
    if (!(isMixed || holdsOtherMark(contents, own)) || contents.isRecursive ||
        !canInline(op, callee))
      continue;
    OpBuilder b(op->getContext());
    b.setInsertionPointAfter(op);
    IRMapping mapping;
    mapping.map(callee.getArguments(), op->getOperands());
    for (Operation &inner : llvm::drop_end(callee.front()))
      keys[b.clone(inner, mapping)] = own;
    for (auto [result, value] :
         llvm::zip_equal(op->getResults(), callee.front().back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(value));
    next = std::next(op->getIterator());
    keys.erase(op);
    op->erase();
  }
  return keys;
}

/// XLA must see these to know how often its loop runs.
static bool countsTrips(Operation *op) {
  auto isCounter = [](Value x) {
    auto type = dyn_cast<RankedTensorType>(x.getType());
    return type && type.getRank() == 0 && type.getElementType().isInteger() &&
           (isa<BlockArgument>(x) || isNamed(x.getDefiningOp(), {"constant"}));
  };
  return isNamed(op->getParentOp(), {"while"}) && isNamed(op, {"add", "compare", "subtract"}) &&
         llvm::all_of(op->getOperands(), isCounter);
}

void Outliner::visit(Block &block, StringRef key) {
  bool perDevice = isPerDevice(block.getParentOp());
  DenseMap<Operation *, StringRef> keys = inlineMixedCalls(block, key, perDevice);
  for (Operation &op : llvm::drop_end(block)) {
    StringRef own = keys[&op];
    Claims::Contents contents = claims.get(&op);
    bool isMixed = contents.obstacle || holdsOtherMark(contents, own);
    // JAX puts these around a marked function, and they compute nothing.
    if (contents.ops != 0 && !(own.empty() && isNamed(&op, {"reshard", "sharding_constraint"})))
      askedKeys.insert(own);
    if (perDevice && !isMixed && !countsTrips(&op))
      continue;
    keys[&op] = "";
    if (isNamed(&op, {"case", "if", "manual_computation", "while"})) {
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          visit(inner, own);
      contents.ops = 1;
      contents.obstacle = nullptr;
    }
    if (own.empty() || contents.ops == 0)
      continue;
    bool isGlobal = !perDevice && !isNamed(&op, {"manual_computation"});
    needsPartitioning |= isGlobal;
    if (isGlobal)
      leave("it works on whole arrays, which XLA has yet to partition", contents.ops);
    else if (contents.obstacle)
      leave(contents.obstacle.strref(), contents.ops);
    else
      leave("it controls other ops that stay with XLA", contents.ops);
  }
  formPieces(block, claims, [&](Operation *op) { return keys[op]; });
}

/// Our kernels could not read an array in the host's memory.
static bool usesOtherMemory(ModuleOp module) {
  auto isOther = [](DictionaryAttr attributes) {
    auto names = [&](StringRef key) {
      auto kind = attributes.getAs<StringAttr>(key);
      return kind && kind != "device";
    };
    return WalkResult(failure(names("mhlo.memory_kind") || names("_xla_buffer_placement")));
  };
  return module
      .walk([&](Operation *op) {
        return isNamed(op, {"custom_call", "func"}) ? op->getAttrDictionary().walk(isOther)
                                                    : WalkResult::advance();
      })
      .wasInterrupted();
}

void Outliner::run(func::FuncOp entry) {
  if (usesOtherMemory(module))
    for (Operation &op : entry.front())
      leave("some arrays lie in the host's memory", claims.get(&op).ops);
  else
    visit(entry.front(), everything);
  Builder b(module.getContext());
  NamedAttrList counts;
  for (auto [reason, ops] : left)
    counts.append(reason, b.getF64FloatAttr(ops));
  module->setAttr("hlogpu.left", counts.getDictionary(b.getContext()));
  if (needsPartitioning)
    module->setAttr("hlogpu.unpartitioned", b.getStrArrayAttr(askedKeys.getArrayRef()));
}

void hlogpu::outlinePieces(ModuleOp module, StringRef everything) {
  if (auto entry = module.lookupSymbol<func::FuncOp>("main");
      entry && entry.getBody().hasOneBlock())
    Outliner(module, everything).run(entry);
}

namespace {

struct OutlinePieces : hlogpu::impl::OutlinePiecesBase<OutlinePieces> {
  using Base::Base;

  void runOnOperation() override { outlinePieces(getOperation(), key); }
};

} // namespace
