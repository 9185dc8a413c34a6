// hlo-call-fft, hlo-call-cholesky and hlo-call-solve. Their calls take dense arrays of floats.

#include "BatchTransforms.h"
#include "Calls.h"
#include "RealSpectra.h"

#include "HloGpu/Support/SmallMatrices.h"
#include "HloGpu/Transforms/Library/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace hlogpu {
#define GEN_PASS_DEF_HLOCALLCHOLESKY
#define GEN_PASS_DEF_HLOCALLFFT
#define GEN_PASS_DEF_HLOCALLSOLVE
#include "HloGpu/Transforms/Library/Passes.h.inc"
} // namespace hlogpu

using namespace mlir;
using namespace hlogpu;
using namespace hlogpu::library;
using array::Array;
using array::Ints;
using array::iota;

namespace {

constexpr int64_t kLeastWorkspace = 1 << 20;

bool isComplex(Value x) { return isa<ComplexType>(getElementTypeOrSelf(x)); }

/// Row-major, and in at least 32 bits.
Array read(array::Builder &b, Value value) {
  Type element = getElementTypeOrSelf(value);
  Array x(b, hlo::CopyOp::create(b, RankedTensorType::get(getSizes(value), element), value));
  return hlo::getBitWidth(element) < 32 ? x.convert(b.getF32Type()) : x;
}

void replace(Operation *op, Array x) {
  Type type = op->getResult(0).getType();
  op->replaceAllUsesWith(
      ValueRange{x.make<hlo::CopyOp>(type, Value(x.convert(getElementTypeOrSelf(type))))});
}

/// With one dimension for all but the last `kept`.
Sizes flattenBatch(Ints sizes, size_t kept) {
  Sizes flat{ShapedType::getNumElements(sizes.drop_back(kept))};
  llvm::append_range(flat, sizes.take_back(kept));
  return flat;
}

/// The two parts of complex numbers, along a new last dimension.
Array splitComplex(Array x) {
  return isComplex(x) ? array::stack({array::apply<hlo::RealOp>(x), array::apply<hlo::ImagOp>(x)})
                      : x;
}

/// The numbers of `x` under `sizes`, whose last one doubles if they are complex.
Strided toFloats(Array x, Sizes sizes) {
  sizes.back() *= 1 + isComplex(x);
  return viewWhole(splitComplex(x).reshape(sizes),
                   llvm::to_vector(llvm::seq<int64_t>(sizes.size())));
}

Array fromFloats(Array x, Ints sizes, bool isComplex) {
  if (!isComplex)
    return x.reshape(sizes);
  Sizes pairs(sizes);
  pairs.push_back(2);
  x = x.reshape(pairs);
  return array::apply<hlo::ComplexOp>(x.at(x.getRank() - 1, 0), x.at(x.getRank() - 1, 1));
}

bool isSmall(Value matrices, const TargetInfo &target) {
  return getSizes(matrices).back() <= (target.isGpu() ? kMostRowsInBlock : kMostRowsOnCpu);
}

bool isTooLarge(Operation *op) {
  return llvm::any_of(llvm::concat<Value>(op->getOperands(), op->getResults()), [](Value x) {
    return ShapedType::getNumElements(getSizes(x)) > kMostLibraryElements;
  });
}

StringRef rewrite(hlo::FftOp op, const TargetInfo &target) {
  constexpr int64_t kFewestElements = 1 << 14, kLongestDirect = 16;
  Ints lengths = op.getFftLength();
  int64_t points = computeProduct(lengths), batch = flattenBatch(getSizes(op), lengths.size())[0];
  if (points <= kLongestDirect || batch * points < kFewestElements ||
      llvm::is_contained(lengths, 1))
    return "the transform is too small for the library";
  if (!target.isGpu() && lengths.size() > 1)
    return "in several dimensions, the generated transform is faster than FFTW's estimated plans";

  array::Builder b(op.getLoc(), op);
  hlo::FftType kind = op.getFftType();
  // The scaling of an inverse goes where a kernel runs anyway.
  double scale = 1 / double(points);
  // A kernel computes the pieces of a batch apart only if joining them is its last step.
  SmallVector<Value> pieces{getSignificantOperand(op)};
  if (auto join = pieces[0].getDefiningOp<hlo::ConcatenateOp>();
      join && join.getDimension() == 0 && getSizes(join).size() > lengths.size())
    pieces = join.getOperands();
  auto split = [&](Value piece) {
    return kind == hlo::FftType::IRFFT ? splitSpectrum(read(b, piece), lengths, scale)
                                       : splitComplex(read(b, piece));
  };
  Array x = concatenate(llvm::map_to_vector(pieces, split), 0);
  if (kind == hlo::FftType::IRFFT)
    x = mendSpectrum(x, lengths);
  Strided input = toFloats(x, {batch, x.getType().getNumElements() / batch});

  // cuFFT documents one complex copy of the data for lengths with small factors, else up to eight.
  bool hasSmallFactors = llvm::all_of(lengths, [](int64_t length) {
    for (int64_t prime : {2, 3, 5, 7})
      while (length % prime == 0)
        length /= prime;
    return length == 1;
  });
  Type real = getElementTypeOrSelf(input.value);
  int64_t workspace =
      kLeastWorkspace + (hasSmallFactors ? 1 : 8) * batch * points * hlo::getBitWidth(real) / 4;
  Sizes sizes{batch, op.getType().getNumElements() / batch * (1 + isComplex(op))};
  Array y = buildCall<FftOp>(b, input, RankedTensorType::get(sizes, real),
                             b.getAttr<ViewAttr>(sizes, computeStrides(sizes), 0), workspace,
                             uint64_t(kind), lengths);
  replace(op, fromFloats(kind == hlo::FftType::IFFT ? y * scale : y, getSizes(op), isComplex(op)));
  return {};
}

/// The lower factor of `a` is the transposition of the upper one of its transposition.
StringRef rewrite(hlo::CholeskyOp op, const TargetInfo &target) {
  Sizes sizes = flattenBatch(getSizes(op), 2);
  int64_t batch = sizes[0];
  if (isSmall(op, target))
    return "the matrix is too small for the library";

  array::Builder b(op.getLoc(), op);
  Sizes order = op.getLower() ? Sizes{0, 2, 1} : Sizes{0, 1, 2};
  Array a = read(b, op->getOperand(0)).reshape(sizes).transpose(order);
  Strided input = toFloats(a, sizes);
  Type real = getElementTypeOrSelf(input.value), word = b.getI32Type();
  int64_t floats = computeProduct(input.view.getSizes());
  int64_t workspace = 4 * kLeastWorkspace + (batch == 1 ? hlo::countPackedBytes(a) : 8 * batch);
  Array result = buildCall<CholeskyOp>(b, input, RankedTensorType::get({floats + batch}, real),
                                       input.view, workspace, isComplex(a));

  Array status =
      result.slice(0, floats, floats + batch)
          .reinterpret(RankedTensorType::get({batch * hlo::getBitWidth(real) / 32}, word))
          .slice(0, 0, batch);
  Array u = fromFloats(result.slice(0, 0, floats), sizes, isComplex(a));
  u = select(iota(b, sizes, word, 1) <= iota(b, sizes, word, 2), u, 0);
  u = select(eq(status, 0).broadcast(sizes, {0}), u, std::numeric_limits<double>::quiet_NaN());
  replace(op, u.transpose(order).reshape(getSizes(op)));
  return {};
}

StringRef rewrite(hlo::TriangularSolveOp op, const TargetInfo &target) {
  if (isSmall(op->getOperand(0), target))
    return "the system is too small for the library";

  array::Builder b(op.getLoc(), op);
  auto inputs = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return toFloats(read(b, operand), flattenBatch(getSizes(operand), 2));
  });
  // It starts with two tables of pointers.
  int64_t workspace =
      kLeastWorkspace + 2 * int64_t(llvm::alignTo(8 * inputs[0].view.getSizes()[0], 256));
  Array x = buildCall<SolveOp>(b, inputs, inputs[1].value.getType(), inputs[1].view, workspace,
                               isComplex(op), op.getLeftSide(), op.getLower(), op.getUnitDiagonal(),
                               uint64_t(op.getTransposeA()));
  replace(op, fromFloats(x, getSizes(op), isComplex(op)));
  return {};
}

template <typename PassBase, typename Op>
struct CallPass : PassBase {
  using PassBase::PassBase;

  void runOnOperation() override {
    auto rewriteOne = [](Operation *op, const TargetInfo &target) -> StringRef {
      return isTooLarge(op) ? "the arrays are too large for the library"
                            : rewrite(cast<Op>(op), target);
    };
    if (failed(rewriteEach(this->getOperation(), Op::getOperationName(), this->target, rewriteOne,
                           /*isNormalized=*/false)))
      this->signalPassFailure();
  }
};

struct HloCallFft : CallPass<hlogpu::impl::HloCallFftBase<HloCallFft>, hlo::FftOp> {
  using CallPass::CallPass;

  void runOnOperation() override {
    FailureOr<TargetInfo> info = TargetInfo::get(target, getOperation().getLoc());
    if (failed(info))
      return signalPassFailure();
    if (info->isGpu())
      getOperation().walk([&](Block *block) { batchTransforms(*block, *info); });
    CallPass::runOnOperation();
  }
};
struct HloCallCholesky
    : CallPass<hlogpu::impl::HloCallCholeskyBase<HloCallCholesky>, hlo::CholeskyOp> {
  using CallPass::CallPass;
};
struct HloCallSolve
    : CallPass<hlogpu::impl::HloCallSolveBase<HloCallSolve>, hlo::TriangularSolveOp> {
  using CallPass::CallPass;
};

} // namespace
