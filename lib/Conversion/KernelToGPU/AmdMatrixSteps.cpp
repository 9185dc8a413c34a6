//===- AmdMatrixSteps.cpp - kernel.mma as MFMA and WMMA -------------------===//
//
// Both multiply squares of 16, and give a lane part of one column of the result. So they get the
// right factor first and compute the transposed product, in which a lane has part of a row.
//
//===----------------------------------------------------------------------===//

#include "MatrixBuilder.h"

#include "HloGpu/Conversion/MatrixSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace hlogpu;
using kernel::kGranule;
using kernel::MatrixUnit;

/// A lane of WMMA needs all 16 positions of its row, and holds every other one.
static Scalars completeRow(MatrixBuilder &b, ValueRange own) {
  Scalars other = b.shuffle(own, gpu::ShuffleMode::XOR, b.index(kGranule)), all;
  Value isEven = b.isBelow(b.rem(b.thread, b.warpSize), kGranule);
  for (auto [mine, theirs] : llvm::zip_equal(own, other))
    all.append(b.select(isEven, {mine, theirs}, {theirs, mine}));
  return all;
}

static Value multiply(MatrixBuilder &b, Value first, Value second, Value sums) {
  Type type = sums.getType();
  if (b.tiling.unit == MatrixUnit::Wmma)
    return b.element.isF16()
               ? Value(ROCDL::wmma_f32_16x16x16_f16::create(b, type, first, second, sums))
               : ROCDL::wmma_f32_16x16x16_bf16::create(b, type, first, second, sums);
  Value plain = arith::ConstantIntOp::create(b, 0, 32);
  SmallVector<Value> operands{first, second, sums, plain, plain, plain};
  return b.element.isF16() ? Value(ROCDL::mfma_f32_16x16x16f16::create(b, type, operands))
                           : ROCDL::mfma_f32_16x16x16bf16_1k::create(b, type, operands);
}

/// Lane `l` supplies row or column `l % 16`. Of the depth, it supplies the four positions from
/// `4 (l / 16)` to MFMA, and all to WMMA.
static void expand(kernel::MmaOp op) {
  bool isMfma = op.getTiling().getUnit() == MatrixUnit::Mfma;
  MatrixBuilder b(op, isMfma ? 64 : 32);
  int64_t share = kGranule / b.layout.columns.lane.count;
  Value line = b.rem(b.thread, kGranule);
  Value start = isMfma ? b.getDigit(b.layout.columns.lane) : b.index(0);
  auto pack = [&](ValueRange scalars) {
    Value vector = b.pack(scalars);
    Type bits = cast<VectorType>(vector.getType()).clone(b.getI16Type());
    return b.element.isF16() ? vector : arith::BitcastOp::create(b, bits, vector);
  };
  for (int64_t depth = 0; depth < b.tiling.depth; depth += kGranule) {
    auto read = [&](const MatrixBuilder::Tile &tile, const kernel::Share &side, int64_t offset) {
      return pack(b.read(tile, {b.join(line, 1, b.getDigit(side.warp)), offset}, {start, depth},
                         isMfma ? share : kGranule));
    };
    Scalars left;
    for (auto [row, offset] : llvm::enumerate(b.layout.rows.offsets)) {
      if (b.lhs.start) {
        left.push_back(read(b.lhs, b.layout.rows, offset));
        continue;
      }
      ArrayRef<Value> own = ArrayRef(b.held[row]).slice(depth / kGranule * share, share);
      left.push_back(pack(isMfma ? Scalars(own) : completeRow(b, own)));
    }
    for (int64_t first = 0; first < b.layout.columns.size(); first += share) {
      Value right = read(b.rhs, b.layout.columns, b.layout.columns.offsets[first]);
      for (auto [row, factor] : llvm::zip_equal(b.sums, left)) {
        MutableArrayRef<Value> sums = MutableArrayRef(row).slice(first, share);
        llvm::copy(b.unpack(multiply(b, right, factor, b.pack(sums))), sums.begin());
      }
    }
  }
  b.finish();
}

LogicalResult hlogpu::expandMatrixStepsForAmd(Operation *kernels) {
  WalkResult result = kernels->walk([](kernel::MmaOp op) -> WalkResult {
    MatrixUnit unit = op.getTiling().getUnit();
    if (unit != MatrixUnit::Mfma && unit != MatrixUnit::Wmma)
      return op.emitOpError() << "needs " << stringifyEnum(unit) << ", which is no unit of AMD's";
    expand(op);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
