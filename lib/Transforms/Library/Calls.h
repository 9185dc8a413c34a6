// What the passes on large contractions share.

#ifndef HLOGPU_LIB_TRANSFORMS_LIBRARY_CALLS_H
#define HLOGPU_LIB_TRANSFORMS_LIBRARY_CALLS_H

#include "Space.h"

#include "HloGpu/Schedule/Cost.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace hlogpu::library {

/// For a call that needs none. The plan still wants a buffer in that place.
constexpr int64_t kNoWorkspace = 16;

/// The most features that the inner product of a generated chain can have.
constexpr int64_t kWidestChain = 256;

/// Whether it is a single product that is wider than that on all sides. A narrower one waits for
/// the memory, and may belong to a chain.
inline bool isWide(const ProductSizes &work) {
  return work.batch == 1 && std::min({work.m, work.n, work.k}) > kWidestChain;
}

/// The elements in 16 bytes. The fast kernels need rows that are multiples of this.
inline int64_t getGranule(mlir::Type element) { return 128 / element.getIntOrFloatBitWidth(); }

/// The elements that a CPU's kernel takes at once.
constexpr int64_t kVector = 16, kHalfVector = kVector / 2;

/// A fusion of what `build` makes of `inputs`, which keeps their rearrangements out of its loops.
mlir::ValueRange
buildApart(array::Builder &b, mlir::ValueRange inputs, mlir::TypeRange types,
           llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange)> build);

/// Whether the view has a contiguous dimension, and all its rows start and end on a granule.
bool isAligned(ViewAttr view, mlir::Type element);

/// Adds `low` and `high` zeros to each dimension; negative numbers cut.
array::Array padWithZeros(array::Array x, array::Ints low, array::Ints high);
/// Pads or cuts at the end of each dimension.
array::Array resize(array::Array x, array::Ints sizes);

bool mayUseTf32(const ProductSizes &sizes, mlir::Type element, mlir::Operation *op);

/// The only op that uses `value`, if it is in the same block.
mlir::Operation *getSoleUser(mlir::Value value);

/// The operand of an element-wise `op` that it multiplies or divides by a constant, and the factor.
std::optional<std::pair<mlir::Value, double>> matchScaling(Space &space, const Element &result);

/// If all that is done with the float `x` is GELU's approximation by `tanh`, those ops in order.
llvm::SmallVector<mlir::Operation *> matchGelu(Space &space, const Element &x);

/// If the dot is the second of an attention that is generated, all dots of that and of its
/// gradient.
llvm::SmallVector<mlir::Operation *> findAttentionDots(hlo::DotGeneralOp dot,
                                                       const TargetInfo &target);

/// The two operands' elements behind an element of a dot, with new axes for the contraction.
std::array<Element, 2> getFactors(Space &space, hlo::DotGeneralOp dot, const Indices &result,
                                  Axes &contracted);

/// The same at given positions along the contracted dimensions.
std::array<Element, 2> getFactors(hlo::DotGeneralOp dot, const Indices &result,
                                  const Indices &counters);
/// For the element of one operand of a dot, that of the other operand, whose free dimensions are
/// the axes `free`, and that of the result. Nothing if those axes have another size.
std::optional<std::array<Element, 2>> getOtherFactor(Space &space, hlo::DotGeneralOp dot,
                                                     size_t side, const Indices &indices,
                                                     const Axes &free);

/// A dot as `batch` products of an m by k matrix with a k by n one.
struct Contraction {
  explicit Contraction(hlo::DotGeneralOp dot);

  ProductSizes getWork() const {
    return {space.getSize(batch), space.getSize(m), space.getSize(n), space.getSize(k)};
  }
  /// The dimensions of a factor.
  std::array<Axes, 3> getGroups(size_t side) const {
    return side == 0 ? std::array{batch, m, k} : std::array{batch, k, n};
  }
  /// Whether the array that a factor comes from is contiguous along the sum.
  bool hasContiguousSums(size_t side) {
    IndexExpr position = space.trace(factors[side]).getPosition();
    return llvm::any_of(k, [&](AtomId axis) { return position.getCoefficient(axis) == 1; });
  }

  Space space;
  Axes batch, m, n, k;
  Element result;
  std::array<Element, 2> factors;
};

/// Whether a tensor has to be stored even if no call reads it.
bool isInMemory(mlir::Value value);

/// What a library would do for a contraction.
struct PlannedCall {
  mlir::Type input;
  bool usesTf32;
  /// The factors that are copied first, to pad or to rearrange them.
  std::array<bool, 2> copies;
  /// The last value that the call computes. Null if it gives padded rows, which are cut afterwards.
  mlir::Value last;
};

/// Whether to copy that many bytes, if the fastest tilings of a product need it.
bool isWorthACopy(double bytes, const ProductSizes &work, mlir::Type element,
                  const TargetInfo &target);
/// The side, if any, of a factor that is worth a transposed copy, with which `wgmma` can take it.
std::optional<size_t> findSideToTranspose(Contraction &dot, bool usesTf32,
                                          const TargetInfo &target);

/// Whether a generated kernel on the matrix units beats the call and the kernels around it.
bool isTiledFaster(Contraction &dot, const PlannedCall &call, const TargetInfo &target);
/// The dot, if any, with which this one is faster as a generated chain than as two calls.
mlir::Operation *findChained(hlo::DotGeneralOp first, const TargetInfo &target);
/// For a forward convolution of one group, whose input has its channels last.
bool isTiledFaster(hlo::ConvolutionOp op, const ProductSizes &work, const PlannedCall &call,
                   const TargetInfo &target);

/// Builds a call whose result is a tensor of `type`.
template <typename Op, typename... Settings>
array::Array buildCall(array::Builder &b, llvm::ArrayRef<Strided> inputs, mlir::Type type,
                       ViewAttr view, int64_t workspace, Settings... settings) {
  llvm::SmallVector<mlir::Value> values;
  llvm::SmallVector<mlir::Attribute> views;
  for (const Strided &input : inputs) {
    values.push_back(input.value);
    views.push_back(input.view);
  }
  views.push_back(view);
  return {b, Op::create(b, type, values, b.getArrayAttr(views), workspace, settings...)};
}

/// Calls `rewrite` on each op named `name` outside fusions, and then erases what has become dead.
/// `rewrite` returns why it declines, which becomes a remark, or nothing. With `isNormalized`, it
/// sees neither layouts nor complex numbers.
mlir::LogicalResult
rewriteEach(mlir::func::FuncOp function, llvm::StringRef name, llvm::StringRef target,
            llvm::function_ref<llvm::StringRef(mlir::Operation *, const TargetInfo &)> rewrite,
            bool isNormalized = true);

} // namespace hlogpu::library

#endif // HLOGPU_LIB_TRANSFORMS_LIBRARY_CALLS_H
