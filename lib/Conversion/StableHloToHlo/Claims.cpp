#include "Claims.h"

#include "HloGpu/Support/SmallMatrices.h"

#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace hlogpu;

StringRef hlogpu::getMark(func::FuncOp function) {
  constexpr size_t kDigits = 8;
  StringRef name = function.getSymName();
  bool isMarked =
      name.consume_front("hlogpu_") && name.take_while(llvm::isHexDigit).size() == kDigits;
  return isMarked ? name.take_front(kDigits) : "";
}

/// Registered or not, an op has its properties as a dictionary.
static Attribute getProperty(Operation *op, StringRef name) {
  auto properties = dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
  return properties && properties.contains(name) ? properties.get(name) : op->getAttr(name);
}

bool hlogpu::isPlainArray(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() &&
         isa<IntegerType, FloatType, ComplexType>(tensor.getElementType());
}

/// Eigenvectors and singular vectors are not among these. Their signs would differ from XLA's, and
/// cuSOLVER finds them sooner.
bool Claims::takesFactorization(Operation *op, StringRef name) const {
  bool hasLibrary = isNamed(op, {"cholesky", "triangular_solve"}) || name == "cusolver_potrf_ffi";
  if (!hasLibrary &&
      !llvm::is_contained({"cu_lu_pivots_to_permutation", "cusolver_geqrf_ffi",
                           "cusolver_getrf_ffi", "cusolver_orgqr_ffi"},
                          name) &&
      !llvm::Regex("^lapack_[sd](geqrf|getrf|orgqr|potrf|trsm)_ffi$").match(name))
    return false;
  if (op->getNumOperands() == 0 || !llvm::all_of(op->getOperandTypes(), isPlainArray))
    return false;
  // On several devices, a library that loads a kernel on first use may wait for a collective.
  if (hasLibrary && platform == "cuda" && !hasSeveralDevices)
    return llvm::all_of(op->getOperandTypes(), [](Type type) {
      return cast<ShapedType>(type).getNumElements() <= kMostLibraryElements;
    });
  // Larger ones would be slower as our code.
  ArrayRef<int64_t> sizes = cast<ShapedType>(op->getOperand(0).getType()).getShape();
  return llvm::all_of(sizes.take_back(name.starts_with("cu_") ? 1 : 2), [&](int64_t size) {
    return size <= (platform == "cpu" ? kMostRowsOnCpu : kMostRowsInBlock);
  });
}

Claims::Claims(ModuleOp module) : symbols(module) {
  if (auto name = module->getAttrOfType<StringAttr>("hlogpu.platform"))
    platform = name.getValue();
  for (StringRef name : {"mhlo.num_partitions", "mhlo.num_replicas"})
    if (auto count = module->getAttrOfType<IntegerAttr>(name))
      hasSeveralDevices |= count.getValue().sgt(1);
}

std::string Claims::findObstacle(Operation *op) const {
  std::string name = op->getName().getStringRef().str();
  bool isCall = isNamed(op, {"custom_call"});
  if (auto target =
          dyn_cast_or_null<StringAttr>(isCall ? getProperty(op, "call_target_name") : nullptr))
    name = target.str();
  if ((isCall || isNamed(op, {"cholesky", "triangular_solve"})) &&
      !(isCall && name.starts_with("mhlo.")) && name != "ApproxTopK" &&
      !takesFactorization(op, name))
    return name + " is a call of other code";
  if (movesDataBetweenDevices(op) || isNamed(op, {"partition_id", "replica_id"}))
    return name + " involves other devices";
  // The generated transforms are several times slower than the library that XLA has on the CPU.
  constexpr int64_t kFewestElements = 1 << 12;
  if (platform == "cpu" && isNamed(op, {"fft"}) && op->getNumResults() == 1 &&
      isPlainArray(op->getResult(0).getType()) &&
      cast<ShapedType>(op->getResult(0).getType()).getNumElements() >= kFewestElements)
    return name + " is a call of other code";
  if (auto advice = op->getAttrOfType<DictionaryAttr>("mhlo.frontend_attributes");
      advice && llvm::any_of(advice, [](NamedAttribute entry) {
        return entry.getName().strref().starts_with("_xla");
      }))
    return name + " has an attribute for XLA";
  if (!llvm::all_of(op->getOperandTypes(), isPlainArray) ||
      !llvm::all_of(op->getResultTypes(), isPlainArray))
    return name + " has a value that is no array of a static shape";
  return isa<func::CallOp, func::ReturnOp>(op) || hasHloForm(op) ? "" : name + " is unknown";
}

func::FuncOp Claims::getCallee(Operation *op) const {
  auto call = dyn_cast<func::CallOp>(op);
  return call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
}

static void addTo(Claims::Contents &all, const Claims::Contents &part) {
  all.obstacle = all.obstacle ? all.obstacle : part.obstacle;
  all.hasManual |= part.hasManual;
  all.isRecursive |= part.isRecursive;
  all.marks.insert_range(part.marks);
  all.callees.insert_range(part.callees);
  all.ops += part.ops;
}

Claims::Contents Claims::getOfFunction(func::FuncOp function) {
  // A function that calls itself finds this entry.
  auto [known, isNew] = functions.try_emplace(function);
  if (!isNew)
    return known->second;
  known->second.obstacle = StringAttr::get(function.getContext(), "a function calls itself");
  known->second.isRecursive = true;
  Contents contents;
  if (function.isExternal())
    contents.obstacle =
        StringAttr::get(function.getContext(), function.getSymName() + " has no body");
  contents.callees.insert(function);
  if (StringRef mark = getMark(function); !mark.empty())
    contents.marks.insert(mark);
  for (Operation &op : function.getOps())
    addTo(contents, get(&op));
  return functions[function] = contents;
}

Claims::Contents Claims::get(Operation *root) {
  Contents contents;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (std::string why = contents.obstacle ? "" : findObstacle(op); !why.empty())
      contents.obstacle = StringAttr::get(op->getContext(), why);
    contents.hasManual |= isNamed(op, {"manual_computation"});
    contents.ops += !isNamed(op, {"call", "constant", "return"});
    for (StringRef name : {"callee", "called_computations", "decomposition"})
      if (Attribute named =
              isNamed(op, {"call", "composite", "custom_call"}) ? getProperty(op, name) : nullptr)
        named.walk([&](FlatSymbolRefAttr symbol) {
          if (auto function = symbols.lookup<func::FuncOp>(symbol.getAttr()))
            addTo(contents, getOfFunction(function));
        });
  });
  return contents;
}
