#include "MapElements.h"
#include "NvidiaCopies.h"
#include "Saturation.h"

#include "HloGpu/Conversion/KernelToLLVM.h"
#include "HloGpu/Conversion/MatrixSteps.h"
#include "HloGpu/Conversion/Passes.h"
#include "HloGpu/Dialect/Kernel/Hints.h"
#include "HloGpu/Dialect/Kernel/KernelModule.h"
#include "HloGpu/Dialect/Kernel/KernelOps.h"
#include "HloGpu/Dialect/Kernel/Tiles.h"
#include "HloGpu/Target/TargetInfo.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace hlogpu {

#define GEN_PASS_DEF_CONVERTKERNELSTONVVM
#include "HloGpu/Conversion/Passes.h.inc"

namespace {

Value callIntrinsic(OpBuilder &builder, Location loc, StringRef name, Type result,
                    ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(builder, loc, result, builder.getStringAttr(name), operands)
      .getResult(0);
}

/// The number of pairs in a conversion between vectors of f32 and of 16-bit floats, else 0.
int64_t countPairs(Type wide, Type narrow) {
  auto type = dyn_cast<VectorType>(narrow);
  bool isPacked = type && type.getRank() == 1 && type.getNumElements() % 2 == 0 &&
                  isa<Float16Type, BFloat16Type>(type.getElementType()) &&
                  getElementTypeOrSelf(wide).isF32();
  return isPacked ? type.getNumElements() / 2 : 0;
}

/// Rounds two elements with one instruction. LLVM would find that too, but only after moving a
/// plain truncation into the selects and sign operations before it, at three times their cost.
struct LowerPackedTruncation : ConvertOpToLLVMPattern<arith::TruncFOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(arith::TruncFOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    int64_t pairs = countPairs(op.getIn().getType(), op.getType());
    if (!pairs || op.getRoundingmode())
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Type element = getElementTypeOrSelf(op.getType());
    StringRef intrinsic = element.isF16() ? "llvm.nvvm.ff2f16x2.rn" : "llvm.nvvm.ff2bf16x2.rn";
    ValueRange wide = vector::ToElementsOp::create(b, adaptor.getIn()).getResults();
    SmallVector<Value> words;
    for (int64_t i : llvm::seq(pairs)) {
      Value pair = callIntrinsic(b, b.getLoc(), intrinsic, VectorType::get(2, element),
                                 {wide[2 * i + 1], wide[2 * i]});
      words.push_back(LLVM::BitcastOp::create(b, b.getI32Type(), pair));
    }
    Value packed = vector::FromElementsOp::create(b, VectorType::get(pairs, b.getI32Type()), words);
    rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(op, op.getType(), packed);
    return success();
  }
};

/// A shift and a mask take a pair of bf16 apart. PTX's conversions come to three instructions.
struct LowerPackedExtension : ConvertOpToLLVMPattern<arith::ExtFOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(arith::ExtFOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    int64_t pairs = countPairs(op.getType(), op.getIn().getType());
    if (!pairs || !getElementTypeOrSelf(op.getIn()).isBF16() ||
        isa_and_nonnull<vector::BroadcastOp, vector::FromElementsOp>(op.getIn().getDefiningOp()))
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Type word = b.getI32Type();
    Value packed = LLVM::BitcastOp::create(b, VectorType::get(pairs, word), adaptor.getIn());
    Value shift = LLVM::ConstantOp::create(b, word, 16);
    Value mask = LLVM::ConstantOp::create(b, word, -(1 << 16));
    SmallVector<Value> elements;
    for (Value pair : vector::ToElementsOp::create(b, packed).getResults()) {
      Value low = LLVM::ShlOp::create(b, pair, shift), high = LLVM::AndOp::create(b, pair, mask);
      for (Value bits : {low, high})
        elements.push_back(LLVM::BitcastOp::create(b, b.getF32Type(), bits));
    }
    rewriter.replaceOpWithNewOp<vector::FromElementsOp>(op, op.getType(), elements);
    return success();
  }
};

/// Replaces each half of a pair under its own predicate. LLVM would take the pairs apart and put
/// them together again, at more than twice the cost. It does better where the conditions compare
/// such pairs, and with the short vectors that it can still simplify.
struct LowerPackedSelection : ConvertOpToLLVMPattern<arith::SelectOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(arith::SelectOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    constexpr int64_t kFewPairs = 8;
    int64_t pairs = countPairs(rewriter.getF32Type(), op.getType());
    auto test = op.getCondition().getDefiningOp<arith::CmpFOp>();
    if (pairs <= kFewPairs || !isa<VectorType>(op.getCondition().getType()) ||
        (test && test.getLhs().getType() == op.getType()))
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    auto type = VectorType::get(pairs, b.getI32Type());
    auto getWords = [&](Value pairs) {
      return vector::ToElementsOp::create(b, LLVM::BitcastOp::create(b, type, pairs)).getResults();
    };
    // Single elements of a vector of bits would pass through a bit mask. ptxas sees through words.
    Value wide =
        LLVM::ZExtOp::create(b, VectorType::get(2 * pairs, b.getI32Type()), adaptor.getCondition());
    ValueRange holds = vector::ToElementsOp::create(b, wide).getResults();
    ValueRange ifTrue = getWords(adaptor.getTrueValue()),
               ifFalse = getWords(adaptor.getFalseValue());
    auto words = llvm::map_to_vector(llvm::seq(pairs), [&](int64_t i) {
      return LLVM::InlineAsmOp::create(
                 b, b.getI32Type(),
                 ValueRange{ifTrue[i], ifFalse[i], holds[2 * i], holds[2 * i + 1]},
                 "{ .reg .pred p; setp.eq.b32 p, $3, 0; @p prmt.b32 $0, $0, $2, 0x3254;"
                 " setp.eq.b32 p, $4, 0; @p prmt.b32 $0, $0, $2, 0x7610; }",
                 "=&r,0,r,r,r",
                 /*has_side_effects=*/false, /*is_align_stack=*/false, LLVM::TailCallKind::None,
                 nullptr, nullptr)
          .getRes();
    });
    rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(op, op.getType(),
                                                 vector::FromElementsOp::create(b, type, words));
    return success();
  }
};

/// Lowers an f32 op marked `afn` to one instruction of the special function unit.
template <typename Op>
struct LowerApproximate : ConvertOpToLLVMPattern<Op> {
  LowerApproximate(const LLVMTypeConverter &converter, StringRef intrinsic)
      : ConvertOpToLLVMPattern<Op>(converter, /*benefit=*/3), intrinsic(intrinsic) {}

  LogicalResult matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    if (!bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn) ||
        !getElementTypeOrSelf(op.getType()).isF32() ||
        (isa<arith::DivFOp>(op) && !matchPattern(op->getOperand(0), m_OneFloat())))
      return failure();
    Location loc = op.getLoc();
    auto call = [&](ValueRange x) {
      return callIntrinsic(rewriter, loc, intrinsic, rewriter.getF32Type(), x);
    };
    rewriter.replaceOp(op, mapElements(rewriter, loc, adaptor.getOperands().back(), call));
    return success();
  }

  StringRef intrinsic;
};

/// One vote for each bit is faster than `match.any`. ptxas tests all bits with one instruction, but
/// only in this form, which LLVM would not keep.
LogicalResult lowerMatch(kernel::MatchOp op, PatternRewriter &rewriter) {
  if (!op.getType().isInteger(32))
    return rewriter.notifyMatchFailure(op, "a warp has 32 lanes");
  std::string assembly = "{ .reg .pred p; .reg .b32 same<2>, all; mov.b32 all, -1;";
  for (uint64_t bit : llvm::seq(op.getBits())) {
    assembly += llvm::formatv(" and.b32 same{1}, $1, {0}; setp.ne.b32 p, same{1}, 0;"
                              " vote.sync.ballot.b32 same{1}, p, -1; @!p not.b32 same{1}, same{1};",
                              1 << bit, bit % 2);
    if (bit % 2 || bit + 1 == op.getBits())
      assembly += llvm::formatv(" lop3.b32 all, all, same0, same{0}, 0x80;", bit % 2);
  }
  assembly += " mov.b32 $0, all; }";
  rewriter.replaceOpWithNewOp<LLVM::InlineAsmOp>(
      op, op.getType(), op.getValue(), assembly, "=r,r", /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
  return success();
}

/// The default release would also wait for all stores to global memory.
struct LowerClusterBarrier : ConvertOpToLLVMPattern<kernel::ClusterBarrierOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::ClusterBarrierOp op, OpAdaptor,
                                ConversionPatternRewriter &rewriter) const override {
    if (op.getAllMemory()) {
      NVVM::ClusterArriveOp::create(rewriter, op.getLoc(), /*aligned=*/UnitAttr());
    } else {
      NVVM::FenceSyncRestrictOp::create(rewriter, op.getLoc(), NVVM::MemOrderKind::RELEASE);
      NVVM::ClusterArriveRelaxedOp::create(rewriter, op.getLoc(), /*aligned=*/UnitAttr());
    }
    rewriter.replaceOpWithNewOp<NVVM::ClusterWaitOp>(op, /*aligned=*/UnitAttr());
    return success();
  }
};

struct LowerClusterLoad : ConvertOpToLLVMPattern<kernel::ClusterLoadOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::ClusterLoadOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    Value local = getStridedElementPtr(rewriter, loc, op.getBuffer().getType(), adaptor.getBuffer(),
                                       adaptor.getIndex());
    Value rank = arith::IndexCastOp::create(rewriter, loc, rewriter.getI32Type(), op.getRank());
    Type pointer = getPtrType(unsigned(NVVM::NVVMMemorySpace::SharedCluster));
    Value remote = NVVM::MapaOp::create(rewriter, loc, pointer, local, rank);
    rewriter.replaceOpWithNewOp<LLVM::LoadOp>(op, typeConverter->convertType(op.getType()), remote);
    return success();
  }
};

/// LLVM has no vector form of `red`, which takes up to four words.
struct LowerAtomicAdd : ConvertOpToLLVMPattern<kernel::AtomicAddOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(kernel::AtomicAddOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    auto type = cast<VectorType>(op.getValue().getType());
    Type element = type.getElementType();
    int64_t words = type.getNumElements() * type.getElementTypeBitWidth() / 32;
    Value address = getStridedElementPtr(rewriter, op.getLoc(), op.getBuffer().getType(),
                                         adaptor.getBuffer(), adaptor.getIndex());
    SmallVector<Value> operands{LLVM::AddrSpaceCastOp::create(
        b, getPtrType(unsigned(NVVM::NVVMMemorySpace::Global)), address)};
    Value packed =
        LLVM::BitcastOp::create(b, VectorType::get(words, b.getI32Type()), adaptor.getValue());
    std::string constraints = "l";
    SmallVector<std::string> names;
    for (int64_t word : llvm::seq(words)) {
      operands.push_back(vector::ExtractOp::create(b, packed, word));
      names.push_back(llvm::formatv("${0}", word + 1));
      constraints += ",r";
    }
    std::string list = llvm::join(names, ", ");
    std::string assembly = llvm::formatv("red.relaxed.gpu.global.add{0}{1}.{2} [$0], {3};",
                                         element.isF32() ? "" : ".noftz",
                                         words > 1 ? ".v" + std::to_string(words) : "",
                                         element.isF32()   ? "f32"
                                         : element.isF16() ? "f16x2"
                                                           : "bf16x2",
                                         words > 1 ? "{" + list + "}" : list);
    rewriter.replaceOpWithNewOp<LLVM::InlineAsmOp>(
        op, TypeRange(), operands, assembly, constraints, /*has_side_effects=*/true,
        /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
    return success();
  }
};

/// Parameters lie in one constant bank, in the layout that the driver documents for its launches.
Value readArgument(ImplicitLocOpBuilder &b, Type pointer, Value number, StringRef kernel) {
  std::string assembly = "{ .reg .b64 at; mov.u64 at, " + kernel.str() +
                         "_param_0; mad.lo.u64 at, $1, 8, at; ld.param.u64 at, [at];"
                         " cvta.to.global.u64 $0, at; }";
  return LLVM::InlineAsmOp::create(b, pointer, number, assembly, "=l,l", /*has_side_effects=*/false,
                                   /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr,
                                   nullptr)
      .getRes();
}

void configure(LLVMTypeConverter &converter, RewritePatternSet &patterns,
               ConversionTarget &target) {
  configureGpuToNVVMTypeConverter(converter);
  target.addLegalDialect<NVVM::NVVMDialect>();
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/2);
  populatePicksToLLVMPatterns(converter, patterns, readArgument);
  patterns.add(lowerMatch);
  patterns.add<LowerClusterBarrier, LowerClusterLoad>(converter);
  populateNvidiaCopyPatterns(converter, patterns);
  patterns.add<LowerAtomicAdd, LowerPackedExtension, LowerPackedSelection>(converter,
                                                                           /*benefit=*/2);
  patterns.add<LowerApproximate<math::Exp2Op>>(converter, "llvm.nvvm.ex2.approx.ftz.f32");
  patterns.add<LowerApproximate<math::Log2Op>>(converter, "llvm.nvvm.lg2.approx.ftz.f");
  patterns.add<LowerApproximate<arith::DivFOp>>(converter, "llvm.nvvm.rcp.approx.ftz.f");
  populateMathToLLVMConversionPatterns(converter, patterns);
}

/// Code for a whole generation may declare only `limit` bytes of shared memory. A kernel with more
/// finds all its arrays in what its launch asks for.
void makeSharedMemoryDynamic(LLVM::LLVMFuncOp kernel, int64_t limit, SymbolTable &symbols) {
  constexpr auto kShared = unsigned(NVVM::NVVMMemorySpace::Shared);
  llvm::MapVector<Operation *, SmallVector<LLVM::AddressOfOp>> uses;
  kernel.walk([&](LLVM::AddressOfOp address) {
    if (address.getType().getAddressSpace() == kShared)
      uses[symbols.lookup(address.getGlobalName())].push_back(address);
  });
  SmallVector<int64_t> offsets;
  uint64_t bytes = 0;
  for (Operation *array : uses.keys()) {
    auto global = cast<LLVM::GlobalOp>(array);
    bytes = llvm::alignTo(bytes, std::max<uint64_t>(16, global.getAlignment().value_or(0)));
    offsets.push_back(int64_t(bytes));
    bytes += DataLayout::closest(kernel).getTypeSize(global.getType());
  }
  if (int64_t(bytes) <= limit)
    return;
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  auto all = LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                                    /*isConstant=*/false, LLVM::Linkage::External, "dynamic_shared",
                                    Attribute(), kernel::kTileAlignment, kShared);
  symbols.insert(all, kernel->getIterator());
  for (auto [entry, offset] : llvm::zip_equal(uses, offsets)) {
    for (LLVM::AddressOfOp address : entry.second) {
      b.setInsertionPoint(address);
      Value start = LLVM::AddressOfOp::create(b, all);
      address.replaceAllUsesWith(Value(LLVM::GEPOp::create(
          b, start.getType(), b.getI8Type(), start, ArrayRef<LLVM::GEPArg>{int32_t(offset)})));
      address.erase();
    }
    symbols.erase(entry.first);
  }
  kernel->setAttr(kernel::kSharedBytesAttr, b.getI32IntegerAttr(int32_t(bytes)));
}

struct ConvertKernelsToNVVM : impl::ConvertKernelsToNVVMBase<ConvertKernelsToNVVM> {
  using Base::Base;

  void runOnOperation() override {
    if (kernel::isForeign(getOperation()))
      return;
    FailureOr<TargetInfo> info = TargetInfo::get(target, getOperation().getLoc());
    if (failed(info))
      return signalPassFailure();
    auto configureForChip = [&](LLVMTypeConverter &converter, RewritePatternSet &patterns,
                                ConversionTarget &legal) {
      configure(converter, patterns, legal);
      // Both came with sm_80.
      if (info->hasAsyncCopy)
        patterns.add<LowerPackedTruncation>(converter, /*benefit=*/2);
    };
    useSaturatingConversions(getOperation());

    for (auto function : getOperation().getOps<gpu::GPUFuncOp>())
      if (Attribute blocks = function->removeAttr(kernel::kResidentBlocksAttr))
        function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), blocks);
    // That conversion came with clusters, in sm_90.
    if (failed(expandMatrixStepsForNvidia(getOperation(), /*roundsToEven=*/info->maxCluster > 1)) ||
        failed(convertKernelsToLLVM(getOperation(), "device", configureForChip)))
      return signalPassFailure();
    // Code for one chip alone may declare all that there is.
    if (SymbolTable symbols(getOperation()); !StringRef(info->name).ends_with("a"))
      for (auto function : llvm::to_vector(getOperation().getOps<LLVM::LLVMFuncOp>()))
        makeSharedMemoryDynamic(function, info->maxSharedBytes, symbols);
    if (ftz)
      setFlushToZero(getOperation());
  }
};

} // namespace
} // namespace hlogpu
