//===- NvidiaCopies.cpp - cp.async, bulk copies and mbarriers -------------===//

#include "NvidiaCopies.h"

#include "HloGpu/Dialect/Kernel/Tiles.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace hlogpu;

namespace {

/// Builds what replaces one op, from the op's own operands.
class PtxBuilder : public ImplicitLocOpBuilder {
public:
  PtxBuilder(Operation *op, ConversionPatternRewriter &rewriter, const LLVMTypeConverter &converter)
      : ImplicitLocOpBuilder(op->getLoc(), rewriter), rewriter(rewriter), converter(converter) {}

  Value get(Value operand) { return rewriter.getRemappedValue(operand); }
  Value getWord(Value index) {
    Value value = get(index);
    return value.getType().isInteger(32) ? value
                                         : LLVM::TruncOp::create(*this, getI32Type(), value);
  }
  Value getPointer(TypedValue<MemRefType> array, Value index = {}) {
    return LLVM::getStridedElementPtr(*this, getLoc(), converter, array.getType(), get(array),
                                      index ? ValueRange(get(index)) : ValueRange());
  }
  /// That of shared memory has 32 bits.
  Value getAddress(TypedValue<MemRefType> array, Value index = {}) {
    return LLVM::PtrToIntOp::create(*this,
                                    getIntegerType(array.getType().getMemorySpace() ? 32 : 64),
                                    getPointer(array, index));
  }
  Value constant(int64_t value, unsigned bits) {
    return LLVM::ConstantOp::create(*this, getIntegerType(bits), value);
  }

  /// The lines form a scope of their own, in which `$0` is the first operand.
  void emit(ArrayRef<std::string> lines, ValueRange operands = {}) {
    std::string constraints;
    for (Value operand : operands)
      constraints += operand.getType().isInteger(64) ? "l," : "r,";
    LLVM::InlineAsmOp::create(*this, TypeRange(), operands,
                              "{\n\t" + llvm::join(lines, ";\n\t") + ";\n\t}",
                              constraints + "~{memory}", /*has_side_effects=*/true,
                              /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
  }

private:
  ConversionPatternRewriter &rewriter;
  const LLVMTypeConverter &converter;
};

} // namespace

/// A copy of 16 bytes can pass by the nearest cache. Not so for a small array: all blocks would
/// queue for the same few lines of the next one.
static Value lower(PtxBuilder &b, kernel::CopyOp op) {
  constexpr int64_t kSmallBits = 8 * 64 << 10;
  MemRefType source = op.getSource().getType();
  bool isSmall = source.hasStaticShape() &&
                 source.getNumElements() * source.getElementTypeBitWidth() <= kSmallBits;
  int64_t bytes = int64_t(op.getCount()) * op.getTiles().getType().getElementTypeBitWidth() / 8;
  Value to = b.getPointer(op.getTiles(), op.getSlot());
  Value from = LLVM::AddrSpaceCastOp::create(
      b, b.getType<LLVM::LLVMPointerType>(unsigned(NVVM::NVVMMemorySpace::Global)),
      b.getPointer(op.getSource(), op.getOffset()));
  Value all = b.constant(bytes, 32), none = b.constant(0, 32);
  Value read = LLVM::SelectOp::create(b, b.get(op.getValid()), all, none);
  using enum NVVM::LoadCacheModifierKind;
  NVVM::CpAsyncOp::create(b, to, from, bytes, bytes == 16 && !isSmall ? CG : CA, read);
  return {};
}

static Value lower(PtxBuilder &b, kernel::GateOp op) {
  b.emit({llvm::formatv("mbarrier.init.shared::cta.b64 [$0], {0}", op.getArrivals()),
          "fence.mbarrier_init.release.cluster"},
         b.getAddress(op.getGates(), op.getIndex()));
  return {};
}

/// The election also waits for all lanes.
static Value lower(PtxBuilder &b, kernel::ArriveOp op) {
  if (op.getPublishes())
    b.emit({"fence.proxy.async.shared::cta"});
  if (op.getMulticast()) {
    b.emit({".reg .pred serves", ".reg .b32 rank, at", "mov.u32 rank, %laneid",
            llvm::formatv("setp.lt.u32 serves, rank, {0}", kernel::kMulticastBlocks),
            "bar.warp.sync -1", "@serves mapa.shared::cluster.u32 at, $0, rank",
            "@serves mbarrier.arrive.shared::cluster.b64 _, [at]"},
           b.getAddress(op.getGates(), op.getIndex()));
    return {};
  }
  b.emit({".reg .pred one", op.getAlone() ? "mov.pred one, 1" : "elect.sync _|one, -1",
          "@one mbarrier.arrive.shared::cta.b64 _, [$0]"},
         b.getAddress(op.getGates(), op.getIndex()));
  return {};
}

static Value lower(PtxBuilder &b, kernel::PassOp op) {
  b.emit({".reg .pred ended", "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [$0], $1",
          "@!ended bra again"},
         {b.getAddress(op.getGates(), op.getIndex()), b.getWord(op.getParity())});
  return {};
}

/// The lines of a tile that one block fetches.
static int64_t countOwnLines(kernel::TensorMapOp map) {
  return kernel::getLayout(map).lines / (map.getMulticast() ? kernel::kMulticastBlocks : 1);
}

/// The engine copies one panel at a time, and numbers the dimensions from the fastest on. Fields
/// that stay 0 ask for no interleaving, and for zeros past the end.
static Value lower(PtxBuilder &b, kernel::TensorMapOp op) {
  kernel::SwizzledTile layout = kernel::getLayout(op);
  SmallVector<std::string> lines{".reg .b32 word",
                                 ".reg .pred first",
                                 "mov.u32 word, %laneid",
                                 "setp.eq.u32 first, word, 0",
                                 "mad.lo.u32 word, word, 4, $1",
                                 "st.shared.u32 [word], 0",
                                 "bar.warp.sync -1"};
  auto set = [&](StringRef field, unsigned bits, const auto &...values) {
    lines.push_back(llvm::formatv("@first tensormap.replace.tile.{0}.shared::cta.b1024.b{1} [$1]",
                                  field, bits));
    ((lines.back() += llvm::formatv(", {0}", values)), ...);
  };
  set("global_address", 64, "$2");
  set("rank", 32, 2);
  constexpr unsigned kTf32 = 11;
  set("elemtype", 32, op.getTf32() ? kTf32 : llvm::Log2_64(layout.elementBytes));
  set("swizzle_mode", 32, llvm::Log2_64(layout.getPanel() * layout.elementBytes / 16));
  for (auto [dim, box] :
       llvm::enumerate(std::array<int64_t, 3>{layout.getPanel(), countOwnLines(op), 1})) {
    set("box_dim", 32, dim, box);
    set("global_dim", 32, dim, op.getSizes()[2 - dim]);
    set("element_stride", 32, dim, 1);
    if (dim > 0)
      set("global_stride", 64, dim - 1, op.getStrides()[2 - dim] * layout.elementBytes);
  }
  lines.append({"bar.warp.sync -1",
                ("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync."
                 "aligned [$0], [$1], 128"),
                "fence.proxy.tensormap::generic.acquire.gpu [$0], 128",
                // ptxas makes the first of these a bulk copy, which must be done with its source.
                "cp.async.bulk.commit_group", "cp.async.bulk.wait_group.read 0",
                "bar.warp.sync -1"});
  // Without the shuffle, ptxas would take all code after this branch for divergent.
  if (op.getWarp()) {
    lines.insert(lines.begin() + 2,
                 {"mov.u32 word, %tid.x", "shr.u32 word, word, 5",
                  "shfl.sync.idx.b32 word, word, 0, 31, -1",
                  llvm::formatv("setp.ne.u32 first, word, {0}", *op.getWarp()).str(),
                  "@first bra.uni done"});
    lines.emplace_back("done: bar.warp.sync -1");
  }

  constexpr int64_t kAlignment = kernel::kMapBytes / 2;
  Value map = b.getAddress(op.getMaps(), op.getSlot());
  map = LLVM::AddOp::create(b, map, b.constant(kAlignment - 1, 64));
  map = LLVM::AndOp::create(b, map, b.constant(-kAlignment, 64));
  Value draft = LLVM::AddOp::create(b, b.getAddress(op.getTiles()),
                                    b.constant(op.getWarp().value_or(0) * kAlignment, 32));
  b.emit(lines, {map, draft, b.getAddress(op.getSource())});
  return map;
}

static Value lower(PtxBuilder &b, kernel::BulkCopyOp op) {
  auto map = op.getMap().getDefiningOp<kernel::TensorMapOp>();
  kernel::SwizzledTile layout = kernel::getLayout(map);
  int64_t column = layout.lines * layout.elementBytes;
  SmallVector<std::string> lines{
      ".reg .b32 rank, to, line, position",
      ".reg .b16 blocks",
      map.getMulticast() ? "mov.u32 rank, %cluster_ctarank" : "mov.u32 rank, 0",
      llvm::formatv("mov.b16 blocks, {0}", (1 << kernel::kMulticastBlocks) - 1),
      llvm::formatv("mad.lo.u32 line, rank, {0}, $4", countOwnLines(map)),
      llvm::formatv("mad.lo.u32 to, rank, {0}, $1",
                    countOwnLines(map) * layout.getPanel() * layout.elementBytes),
      llvm::formatv("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {0}",
                    column * layout.length)};
  for (int64_t first = 0; first < layout.length; first += layout.getPanel())
    lines.append({llvm::formatv("add.s32 position, $3, {0}", first),
                  llvm::formatv("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::"
                                "complete_tx::bytes{2} [to+{0}], [$2, {1}], [$0]{3}",
                                column * first, "{position, line, $5}",
                                map.getMulticast() ? ".multicast::cluster" : "",
                                map.getMulticast() ? ", blocks" : "")});
  b.emit(lines, {b.getAddress(op.getGates(), op.getIndex()),
                 b.getAddress(map.getTiles(), op.getSlot()), b.get(op.getMap()),
                 b.getWord(op.getPosition()), b.getWord(op.getLine()), b.getWord(op.getMatrix())});
  return {};
}

static Value lower(PtxBuilder &b, kernel::RegistersOp op) {
  using enum NVVM::SetMaxRegisterAction;
  NVVM::SetMaxRegisterOp::create(b, op.getCount(), op.getMore() ? increase : decrease);
  return {};
}

/// PTX has no instruction for it. This one only signals to a profiler, but nothing passes it.
static Value lower(PtxBuilder &b, kernel::ScheduleBarrierOp) {
  b.emit({"pmevent 15"});
  return {};
}

namespace {

template <typename Op>
struct Lower : ConvertOpToLLVMPattern<Op> {
  using ConvertOpToLLVMPattern<Op>::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(Op op, typename Op::Adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    PtxBuilder b(op, rewriter, *this->getTypeConverter());
    Value result = lower(b, op);
    rewriter.replaceOp(op, result ? ValueRange(result) : ValueRange());
    return success();
  }
};

} // namespace

void hlogpu::populateNvidiaCopyPatterns(const LLVMTypeConverter &converter,
                                        RewritePatternSet &patterns) {
  using namespace kernel;
  patterns.add<Lower<CopyOp>, Lower<GateOp>, Lower<ArriveOp>, Lower<PassOp>, Lower<TensorMapOp>,
               Lower<BulkCopyOp>, Lower<RegistersOp>, Lower<ScheduleBarrierOp>>(converter);
}
