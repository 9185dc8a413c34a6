#include "HloGpu/Pipelines/Emit.h"

using namespace mlir;
using namespace hlogpu;

namespace {

constexpr Stage kStages[] = {
    {"hlo", "MLIR: simplified, in physical order", Level::Hlo},
    {"fused", "MLIR: one hlo.fusion per kernel", Level::Fused},
    {"linalg", "MLIR: linalg on tensors", Level::Linalg},
    {"scf", "MLIR: loops over blocks and threads", Level::Scf},
    {"gpu", "MLIR: kernels and their launches", Level::Gpu},
    {"llvm", "MLIR: kernels in the LLVM dialect", Level::Llvm},
};

} // namespace

ArrayRef<Stage> hlogpu::getStages() { return kStages; }
