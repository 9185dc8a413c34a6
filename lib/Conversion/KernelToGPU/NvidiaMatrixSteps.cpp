//===- NvidiaMatrixSteps.cpp - kernel.mma as mma.sync and wgmma -----------===//
//
// Both take their factors in *words*. The words of a warp hold 8 rows or columns by 16 bytes of
// depth: lane `l` has bytes `4 (l % 4)` and on of row `l / 4`. One instruction takes 32 bytes.
//
//===----------------------------------------------------------------------===//

#include "MatrixBuilder.h"

#include "HloGpu/Conversion/MatrixSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace hlogpu;
using kernel::kGranule;
using kernel::MatrixUnit;

constexpr int64_t kWarpSize = 32, kHalf = kGranule / 2;

/// The words for 16 rows or columns and 32 bytes of depth, as [half of the depth][half of the
/// side].
using Words = std::array<std::array<Value, 2>, 2>;

/// The address of an element of the tiles, as an `i32`.
static Value getAddress(MatrixBuilder &b, Value slot) {
  Value start = memref::ExtractAlignedPointerAsIndexOp::create(b, b.tiles);
  return arith::IndexCastOp::create(b, b.getI32Type(),
                                    b.join(slot, b.rhs.layout.elementBytes, start));
}

static Value toWord(MatrixBuilder &b, ValueRange elements) {
  return b
      .unpack(vector::BitCastOp::create(b, VectorType::get(1, b.getI32Type()), b.pack(elements)))
      .front();
}

static Words getHeld(MatrixBuilder &b, ArrayRef<Scalars> held, size_t firstRow, int64_t depth) {
  int64_t perWord = 32 / b.element.getIntOrFloatBitWidth(),
          first = depth / b.layout.columns.lane.count;
  Words words;
  for (auto [half, pair] : llvm::enumerate(words))
    for (auto [row, word] : llvm::enumerate(pair))
      word = toWord(b, ArrayRef(held[firstRow + row]).slice(first + half * perWord, perWord));
  return words;
}

static Words readWords(MatrixBuilder &b, const MatrixBuilder::Tile &tile, const kernel::Share &side,
                       int64_t offset, int64_t depth) {
  int64_t bytes = tile.layout.elementBytes, perWord = 4 / bytes, chunk = 16 / bytes;
  auto getSide = [&](kernel::Share::Digit digit) {
    return b.join(b.getDigit(digit), 1, b.getDigit(side.warp));
  };
  // A lane holds two neighbouring f32, so the right factor's depth is put in that order too.
  bool isPaired = !b.lhs.start && bytes == 4;
  Words words;
  if (isPaired || (tile.isTransposed && bytes != 2)) {
    Value own = b.getDigit({1, 4, isPaired ? 2 : perWord});
    for (auto [half, pair] : llvm::enumerate(words))
      for (auto [line, word] : llvm::enumerate(pair))
        word = toWord(b, b.read(tile, {getSide({4, kHalf, 1}), offset + int64_t(line) * kHalf},
                                {own, depth + int64_t(half) * (isPaired ? 1 : chunk)}, perWord));
    return words;
  }

  // Each eight lanes point at the lines of one word. The words arrive in the order in which the
  // instruction wants their registers: by side first for the right factor, else by depth.
  bool isRight = &tile == &b.rhs;
  Value across = getSide({isRight ? kGranule : kHalf, 2, kHalf});
  Value along = b.getDigit({isRight ? kHalf : kGranule, 2, chunk});
  Value &line = tile.isTransposed ? along : across;
  line = b.join(line, 1, b.rem(b.thread, kHalf));
  Value pointer = LLVM::IntToPtrOp::create(
      b, b.getType<LLVM::LLVMPointerType>(unsigned(NVVM::NVVMMemorySpace::Shared)),
      getAddress(b, b.getSlot(tile, {across, offset}, {along, depth})));
  Value four = NVVM::LdMatrixOp::create(
      b, LLVM::LLVMStructType::getLiteral(b.getContext(), SmallVector<Type>(4, b.getI32Type())),
      pointer, 4, tile.isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      b.getAttr<NVVM::LdStMatrixShapeAttr>(kHalf, kHalf), NVVM::LdStMatrixEltType::B16);
  for (int64_t number : llvm::seq(4))
    (isRight ? words[number % 2][number / 2] : words[number / 2][number % 2]) =
        LLVM::ExtractValueOp::create(b, four, number);
  return words;
}

/// The sums of 16 rows, in the order in which both instructions take them.
static SmallVector<Value *> listSums(MatrixBuilder &b, size_t firstRow) {
  SmallVector<Value *> sums;
  for (int64_t column = 0; column < b.layout.columns.size(); column += 2)
    for (Scalars &row : MutableArrayRef(b.sums).slice(firstRow, 2))
      sums.append({&row[column], &row[column + 1]});
  return sums;
}

static Type getStruct(ValueRange sums) {
  return LLVM::LLVMStructType::getLiteral(sums.front().getContext(),
                                          llvm::to_vector(sums.getTypes()));
}
static Type getStruct(ArrayRef<Value *> sums) {
  return getStruct(llvm::to_vector(llvm::make_pointee_range(sums)));
}

static std::string getConstraint(Value sum) { return sum.getType().isF32() ? "f" : "r"; }

static void setSums(MatrixBuilder &b, ArrayRef<Value *> sums, Value all) {
  for (auto [number, sum] : llvm::enumerate(sums))
    *sum = LLVM::ExtractValueOp::create(b, all, int64_t(number));
}

static void expandMmaSync(MatrixBuilder &b, NVVM::FPRoundingMode rounding) {
  using enum NVVM::MMATypes;
  NVVM::MMATypes type = b.element.isF16()    ? f16
                        : b.element.isBF16() ? bf16
                        : b.element.isF32()  ? tf32
                                             : s8;
  auto prepare = [&](Words words) {
    for (Value &word : llvm::concat<Value>(words[0], words[1]))
      if (type == f16)
        word = LLVM::BitcastOp::create(b, VectorType::get(2, b.element), word);
      else if (type == tf32)
        word = NVVM::ConvertFloatToTF32Op::create(
            b, b.getI32Type(), LLVM::BitcastOp::create(b, b.element, word), rounding);
    return words;
  };
  std::optional overflow = type == s8 ? std::optional(NVVM::MMAIntOverflow::wrapped) : std::nullopt;
  int64_t step = 32 * 8 / b.element.getIntOrFloatBitWidth();
  for (int64_t depth = 0; depth < b.tiling.depth; depth += step) {
    SmallVector<Words> left;
    for (int64_t row = 0; row < b.layout.rows.size(); row += 2)
      left.push_back(prepare(
          b.lhs.start ? readWords(b, b.lhs, b.layout.rows, b.layout.rows.offsets[row], depth)
                      : getHeld(b, b.held, row, depth)));
    for (int64_t column = 0; column < b.layout.columns.warp.weight; column += kGranule) {
      Words right = prepare(b.rhs.start ? readWords(b, b.rhs, b.layout.columns, column, depth)
                                        : getHeld(b, b.heldRight, column / kHalf, depth));
      for (auto [band, words] : llvm::enumerate(left))
        for (int64_t half : {0, 1}) {
          auto sums = llvm::to_vector(
              ArrayRef<Value *>(listSums(b, 2 * band)).slice(column / 2 + 4 * half, 4));
          setSums(
              b, sums,
              NVVM::MmaOp::create(b, getStruct(sums),
                                  ValueRange{words[0][0], words[0][1], words[1][0], words[1][1]},
                                  ValueRange{right[0][half], right[1][half]},
                                  llvm::to_vector(llvm::make_pointee_range(sums)),
                                  ArrayRef<int64_t>{kGranule, kHalf, step}, std::nullopt, overflow,
                                  std::array{type, type},
                                  std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
        }
    }
  }
}

/// The descriptors of a tile's rows or columns from `side` on, for each 32 bytes of depth. Bits 0,
/// 16 and 32 start the address, the distance between panels and that between eights of lines, each
/// in units of 16 bytes. The last two bits name the swizzle.
static Scalars describe(MatrixBuilder &b, const MatrixBuilder::Tile &tile,
                        MatrixBuilder::Place side) {
  constexpr int64_t kPerUnit = 16, kStep = 32, kAddressMask = (1 << 14) - 1, kWidestPanel = 128;
  int64_t bytes = tile.layout.elementBytes;
  int64_t panel = tile.layout.getPanel() * bytes, panels = tile.layout.lines * panel;
  uint64_t swizzle = 1 + llvm::Log2_64(kWidestPanel / panel);
  auto word = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 32); };
  Value address = getAddress(b, b.getSlot(tile, side, {b.index(0)}));
  address =
      arith::AndIOp::create(b, arith::ShRUIOp::create(b, address, word(4)), word(kAddressMask));
  Value high = word(int32_t(kHalf * panel / kPerUnit | swizzle << 30));
  Scalars descriptors;
  for (int64_t depth = 0; depth < b.tiling.depth * bytes; depth += kStep) {
    int64_t further =
        tile.isTransposed ? depth / bytes * panel : depth / panel * panels + depth % panel;
    int64_t leading = tile.isTransposed ? panels / kPerUnit : 1;
    Value low = arith::AddIOp::create(b, address, word(further / kPerUnit + (leading << 16)));
    descriptors.push_back(LLVM::BitcastOp::create(b, b.getI64Type(), b.pack({low, high})));
  }
  return descriptors;
}

/// The number of the thread's group of warps. Only after a shuffle does ptxas see that it is the
/// same in all lanes, and keep the descriptors in uniform registers, where the unit needs them.
static Value emitWarpGroup(gpu::GPUFuncOp kernel) {
  BlockBuilder b(&kernel.front().front(), /*threads=*/0, kWarpSize);
  Value own = arith::IndexCastOp::create(b, b.getI32Type(),
                                         b.div(b.thread, kernel::kWarpGroup * kWarpSize));
  return arith::IndexCastOp::create(b, b.getIndexType(),
                                    b.shuffle(own, gpu::ShuffleMode::IDX, b.index(0)));
}

static Value emitAssembly(ImplicitLocOpBuilder &b, Type type, ValueRange operands, StringRef text,
                          SmallVector<std::string> constraints) {
  constraints.emplace_back("~{memory}");
  return LLVM::InlineAsmOp::create(b, type, operands, text, llvm::join(constraints, ","),
                                   /*has_side_effects=*/true, /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

static std::string getWait(int64_t pending) {
  return llvm::formatv("wgmma.wait_group.sync.aligned {0};", pending);
}

/// The sums pass through the assembly, which keeps their uses behind it.
static void expand(kernel::AwaitMmaOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> sums;
  for (Value vector : op.getSums())
    llvm::append_range(sums, vector::ToElementsOp::create(b, vector).getResults());
  auto constraints = llvm::map_to_vector(sums, [](Value sum) { return "=" + getConstraint(sum); });
  for (size_t number : llvm::seq(sums.size()))
    constraints.push_back(std::to_string(number));
  Value all = emitAssembly(b, sums.empty() ? Type() : getStruct(sums), sums,
                           getWait(op.getPending()), constraints);
  int64_t next = 0;
  for (Value result : op.getResults()) {
    SmallVector<Value> elements(cast<VectorType>(result.getType()).getNumElements());
    for (Value &element : elements)
      element = LLVM::ExtractValueOp::create(b, all, next++);
    result.replaceAllUsesWith(vector::FromElementsOp::create(b, result.getType(), elements));
  }
  op.erase();
}

/// The whole step is one piece of assembly, so that nothing touches the sums while the unit has
/// them. Upstream's op would not take a left factor in registers either.
static void expandWgmma(MatrixBuilder &b, Value group) {
  SmallVector<Value *> sums;
  for (int64_t row = 0; row < b.layout.rows.size(); row += 2)
    sums.append(listSums(b, row));
  SmallVector<std::string> constraints(sums.size(), "=" + getConstraint(*sums.front()));
  SmallVector<Value> operands;
  auto name = [](size_t first, size_t count) {
    return llvm::join(llvm::map_to_vector(llvm::seq(first, first + count),
                                          [](size_t i) { return "$" + std::to_string(i); }),
                      ", ");
  };
  auto pass = [&](ArrayRef<Value> values, const std::string &constraint) {
    operands.append(values.begin(), values.end());
    constraints.append(values.size(), constraint);
    return name(constraints.size() - values.size(), values.size());
  };
  bool startsAtZero = matchPattern(b.op->getOperand(0), m_AnyZeroFloat());
  for (auto [number, sum] : llvm::enumerate(ArrayRef(sums).take_front(startsAtZero ? 0 : SIZE_MAX)))
    pass(*sum, std::to_string(number));

  // Integers take no signs for their factors, and only 16-bit floats can be transposed.
  bool isHalf = b.rhs.layout.elementBytes == 2;
  std::string types = isHalf              ? llvm::formatv("k16.f32.{0}.{0}", b.element).str()
                      : b.element.isF32() ? "k8.f32.tf32.tf32"
                                          : "k32.s32.s8.s8";
  std::string assembly = "wgmma.fence.sync.aligned;\n";
  int64_t rowGroups = b.tiling.rowWarps / kernel::kWarpGroup;
  Value firstRow = b.join(b.rem(group, rowGroups), kernel::kWarpGroup * kGranule, b.index(0));
  Value firstColumn = b.join(b.rem(b.div(group, rowGroups), b.tiling.columnWarps),
                             b.layout.columns.warp.weight, b.index(0));
  Scalars right = describe(b, b.rhs, {firstColumn});
  size_t columns = b.layout.columns.size();
  for (int64_t row = 0; row < b.layout.rows.size(); row += 2) {
    Scalars left =
        b.lhs.start ? describe(b, b.lhs, {firstRow, b.layout.rows.offsets[row]}) : Scalars();
    for (auto [step, descriptor] : llvm::enumerate(right)) {
      std::string factor, transposes = std::to_string(int(b.rhs.isTransposed));
      if (b.lhs.start) {
        factor = pass(left[step], "l");
        transposes.insert(0, b.lhs.isTransposed ? "1, " : "0, ");
      } else {
        Words words = getHeld(b, b.held, row, int64_t(step) * kGranule);
        factor = "{" + pass({words[0][0], words[0][1], words[1][0], words[1][1]}, "r") + "}";
      }
      assembly += llvm::formatv(
          "\twgmma.mma_async.sync.aligned.m64n{0}{1} {2}, {3}, {4}, {5}{6}{7};\n",
          b.layout.columns.warp.weight, types, "{" + name(row * columns, 2 * columns) + "}", factor,
          pass(descriptor, "l"), int(step > 0 || !startsAtZero),
          b.element.isInteger() ? "" : ", 1, 1", isHalf ? ", " + transposes : "");
    }
  }
  assembly += "\twgmma.commit_group.sync.aligned;";
  if (!cast<kernel::MmaOp>(b.op).getAsync())
    assembly += "\n\t" + getWait(0);
  setSums(b, sums, emitAssembly(b, getStruct(sums), operands, assembly, constraints));
}

static void expand(kernel::PublishOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  NVVM::CpAsyncWaitGroupOp::create(b, op.getPending());
  if (op.getUnit() == MatrixUnit::Wgmma)
    NVVM::FenceProxyOp::create(b, NVVM::ProxyKind::async_shared,
                               b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
  gpu::BarrierOp::create(b);
}

/// The units cut their sums off rather than round them, so errors add up rather than cancel. On an
/// H200 they come to 2^-20.6 after 512 terms and 2^-16.8 after 4096, near the limit for rounded
/// sums.
double hlogpu::getProductError(ModuleOp program) {
  for (auto kernels : program.getOps<gpu::GPUModuleOp>())
    if (auto rounds = kernels->getAttrOfType<BoolAttr>(kRoundsAttr))
      return rounds.getValue() ? 0x1p-11 : 0x1p-17;
  return 0;
}

LogicalResult hlogpu::expandMatrixStepsForNvidia(Operation *kernels, bool roundsToEven) {
  auto rounding = roundsToEven ? NVVM::FPRoundingMode::RN : NVVM::FPRoundingMode::RNA;
  DenseMap<Operation *, Value> groups;
  auto getGroup = [&](Operation *op) {
    auto kernel = op->getParentOfType<gpu::GPUFuncOp>();
    Value &group = groups[kernel];
    return group ? group : group = emitWarpGroup(kernel);
  };
  kernels->walk([](kernel::AwaitMmaOp await) { expand(await); });
  WalkResult result = kernels->walk([&](Operation *op) -> WalkResult {
    if (auto publish = dyn_cast<kernel::PublishOp>(op))
      expand(publish);
    if (OpBuilder b(op); isa<kernel::CommitOp>(op))
      NVVM::CpAsyncCommitGroupOp::create(b, op->getLoc());
    auto step = dyn_cast<kernel::MmaOp>(op);
    auto own = dyn_cast<kernel::WarpMmaOp>(op);
    if (isa<kernel::PublishOp, kernel::CommitOp>(op))
      op->erase();
    if (!step && !own)
      return WalkResult::advance();
    MatrixBuilder b = step ? MatrixBuilder(step, kWarpSize) : MatrixBuilder(own);
    MatrixUnit unit = b.tiling.unit;
    if (unit != MatrixUnit::MmaSync && unit != MatrixUnit::Wgmma)
      return step.emitOpError() << "needs " << stringifyEnum(unit)
                                << ", which is no unit of NVIDIA's";
    if (b.element.isF32() || !kernels->hasAttr(kRoundsAttr))
      kernels->setAttr(kRoundsAttr, b.getBoolAttr(b.element.isF32()));
    unit == MatrixUnit::Wgmma ? expandWgmma(b, getGroup(op)) : expandMmaSync(b, rounding);
    b.finish();
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
