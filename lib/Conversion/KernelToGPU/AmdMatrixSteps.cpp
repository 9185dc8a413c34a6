//===- AmdMatrixSteps.cpp - kernel.mma as MFMA and WMMA -------------------===//
//
// Both multiply squares of 16, and give a lane part of one column of the result. So they get the
// right factor first and compute the transposed product, in which a lane has part of a row.
//
// Lane `l` supplies row or column `l % 16`, and the groups of 16 lanes share out the depth. It does
// not matter which positions each group takes as long as both factors agree, so a lane takes what
// it can read at once.
//
//===----------------------------------------------------------------------===//

#include "MatrixBuilder.h"

#include "HloGpu/Conversion/MatrixSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace hlogpu;
using kernel::kGranule;
using kernel::MatrixUnit;

namespace {

struct Instruction {
  MatrixUnit unit;
  /// `f16`, `bf16`, `i8` or `f32`.
  StringRef element;
  /// The op of ROCDL.
  StringRef name;
  int64_t depth;
  /// The width of the integers that it takes its factors in; 0 if it takes them as they are.
  unsigned wordBits;
  /// The chips that have it; empty for all with the unit.
  StringRef chips = "";
};

/// The best come first.
constexpr Instruction kInstructions[] = {
    {MatrixUnit::Mfma, "f16", "mfma.f32.16x16x32.f16", 32, 0, "gfx950"},
    {MatrixUnit::Mfma, "f16", "mfma.f32.16x16x16f16", 16, 0},
    {MatrixUnit::Mfma, "bf16", "mfma.f32.16x16x32.bf16", 32, 0, "gfx950"},
    {MatrixUnit::Mfma, "bf16", "mfma.f32.16x16x8bf16", 8, 16, "gfx908"},
    {MatrixUnit::Mfma, "bf16", "mfma.f32.16x16x16bf16.1k", 16, 16},
    {MatrixUnit::Mfma, "i8", "mfma.i32.16x16x64.i8", 64, 32, "gfx950"},
    {MatrixUnit::Mfma, "i8", "mfma.i32.16x16x16i8", 16, 32, "gfx908 gfx90a"},
    {MatrixUnit::Mfma, "i8", "mfma.i32.16x16x32.i8", 32, 64},
    {MatrixUnit::Mfma, "f32", "mfma.f32.16x16x4f32", 4, 0},
    {MatrixUnit::Wmma, "f16", "wmma.f32.16x16x16.f16", 16, 0},
    {MatrixUnit::Wmma, "bf16", "wmma.f32.16x16x16.bf16", 16, 16},
    {MatrixUnit::Wmma, "i8", "wmma.i32.16x16x16.iu8", 16, 32}};

} // namespace

static const Instruction &chooseInstruction(const MatrixBuilder &b, StringRef chip) {
  MatrixUnit unit = b.tiling.unit == MatrixUnit::WmmaRdna4 ? MatrixUnit::Wmma : b.tiling.unit;
  std::string element;
  llvm::raw_string_ostream(element) << b.element;
  return *llvm::find_if(kInstructions, [&](const Instruction &one) {
    return one.unit == unit && one.element == element && b.tiling.depth % one.depth == 0 &&
           (one.chips.empty() || llvm::is_contained(llvm::split(one.chips, ' '), chip));
  });
}

/// A lane of RDNA 3 needs all 16 positions of its row, and holds every other one.
static Scalars completeRow(MatrixBuilder &b, ValueRange own) {
  Scalars other = b.shuffle(own, gpu::ShuffleMode::XOR, b.index(kGranule)), all;
  Value isEven = b.isBelow(b.rem(b.thread, b.warpSize), kGranule);
  for (auto [mine, theirs] : llvm::zip_equal(own, other))
    all.append(b.select(isEven, {mine, theirs}, {theirs, mine}));
  return all;
}

/// One operand for each instruction that a lane's positions serve.
static Scalars packOperands(MatrixBuilder &b, const Instruction &instruction,
                            ArrayRef<Value> positions, int64_t each) {
  Scalars operands;
  for (; !positions.empty(); positions = positions.drop_front(each)) {
    Value vector = b.pack(positions.take_front(each));
    if (unsigned bits = instruction.wordBits)
      vector = vector::BitCastOp::create(
          b,
          VectorType::get(each * b.element.getIntOrFloatBitWidth() / bits, b.getIntegerType(bits)),
          vector);
    bool isScalar = cast<VectorType>(vector.getType()).getNumElements() == 1;
    operands.push_back(isScalar ? b.unpack(vector).front() : vector);
  }
  return operands;
}

static Value multiply(MatrixBuilder &b, const Instruction &instruction, Value first, Value second,
                      Value sums) {
  OperationState state(b.getLoc(), ("rocdl." + instruction.name).str(), {first, second, sums},
                       sums.getType());
  if (instruction.unit == MatrixUnit::Mfma)
    state.operands.append(3, arith::ConstantIntOp::create(b, 0, 32));
  else if (b.element.isInteger())
    state.addAttributes({{"signA", b.getBoolAttr(true)}, {"signB", b.getBoolAttr(true)}});
  return b.create(state)->getResult(0);
}

static void expand(kernel::MmaOp op, StringRef chip) {
  MatrixUnit unit = op.getTiling().getUnit();
  MatrixBuilder b(op, unit == MatrixUnit::Mfma ? 64 : 32);
  const Instruction &instruction = chooseInstruction(b, chip);
  // On RDNA 3 both halves of the warp supply the same.
  bool isRepeated = unit == MatrixUnit::Wmma;
  int64_t share = kGranule / b.layout.columns.lane.count;
  int64_t groups = isRepeated ? 1 : b.layout.columns.lane.count, each = instruction.depth / groups;
  // A lane takes runs of so many positions. A left factor in registers has fixed that already.
  int64_t widest = 128 / b.element.getIntOrFloatBitWidth();
  int64_t run = b.lhs.start ? std::gcd(b.tiling.depth / groups, widest) : kGranule / groups;
  int64_t count = std::max(run, each);
  Value line = b.rem(b.thread, kGranule);
  Value start = b.join(b.rem(b.div(b.thread, kGranule), groups), run, b.index(0));
  for (int64_t depth = 0; depth < b.tiling.depth; depth += count * groups) {
    auto read = [&](const MatrixBuilder::Tile &tile, const kernel::Share &side, int64_t offset) {
      Scalars positions;
      for (int64_t first = 0; first < count; first += run)
        positions.append(b.read(tile, {b.join(line, 1, b.getDigit(side.warp)), offset},
                                {start, depth + first * groups}, run));
      return packOperands(b, instruction, positions, each);
    };
    SmallVector<Scalars> left;
    for (auto [row, offset] : llvm::enumerate(b.layout.rows.offsets)) {
      if (b.lhs.start) {
        left.push_back(read(b.lhs, b.layout.rows, offset));
        continue;
      }
      ArrayRef<Value> own =
          ArrayRef(b.held[row]).slice(depth / kGranule * share, isRepeated ? share : count);
      left.push_back(
          packOperands(b, instruction, isRepeated ? completeRow(b, own) : Scalars(own), each));
    }
    for (int64_t first = 0; first < b.layout.columns.size(); first += share) {
      Scalars right = read(b.rhs, b.layout.columns, b.layout.columns.offsets[first]);
      for (auto [row, factors] : llvm::zip_equal(b.sums, left)) {
        MutableArrayRef<Value> own = MutableArrayRef(row).slice(first, share);
        Value sums = b.pack(own);
        for (auto [y, x] : llvm::zip_equal(right, factors))
          sums = multiply(b, instruction, y, x, sums);
        llvm::copy(b.unpack(sums), own.begin());
      }
    }
  }
  b.finish();
}

LogicalResult hlogpu::expandMatrixStepsForAmd(Operation *kernels, StringRef chip) {
  WalkResult result = kernels->walk([&](kernel::MmaOp op) -> WalkResult {
    MatrixUnit unit = op.getTiling().getUnit();
    if (!kernel::isAmdUnit(unit))
      return op.emitOpError() << "needs " << stringifyEnum(unit) << ", which is no unit of AMD's";
    expand(op, chip);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
