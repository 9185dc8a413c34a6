#include "ShardMemory.h"
#include "Play.h"

#include "HloGpu/Dialect/Kernel/Tiles.h"

using namespace mlir;
using namespace hlogpu;
using runtime::Space;

/// What kernels take for granted of each buffer.
constexpr int64_t kAlignment = 16;

static int64_t countBytes(MemRefType type) {
  return type.getNumElements() * type.getElementTypeBitWidth() / 8;
}

/// A plan knows only bytes. Each buffer is an argument of some kernel, is given, or is copied from
/// one that is. One that nothing writes holds bytes.
static SmallVector<MemRefType> findTypes(const runtime::PlanT &plan, FunctionType function,
                                         ArrayRef<gpu::GPUFuncOp> kernels,
                                         ArrayRef<TypedAttr> constants) {
  auto types = llvm::map_to_vector(plan.buffers, [&](const auto &buffer) -> MemRefType {
    if (buffer->space == Space::Arena)
      return {};
    return kernel::getBufferType(
        buffer->space == Space::Parameter ? function.getInput(buffer->index)
        : buffer->space == Space::Result  ? function.getResult(buffer->index)
                                          : constants[buffer->index].getType());
  });
  for (bool hasGrown = true; std::exchange(hasGrown, false);) {
    auto learn = [&](unsigned buffer, Type type) {
      if (type && !types[buffer])
        std::tie(types[buffer], hasGrown) = std::pair(cast<MemRefType>(type), true);
    };
    runtime::walk(plan.steps, [&](const runtime::StepT &step) {
      if (const runtime::LaunchT *launch = step.action.AsLaunch()) {
        gpu::GPUFuncOp kernel = kernels[launch->kernel];
        for (auto [buffer, type] : llvm::zip_equal(launch->arguments, kernel.getArgumentTypes()))
          learn(buffer, type);
      } else if (const runtime::CopyT *copy = step.action.AsCopy()) {
        learn(copy->target, types[copy->source]);
        learn(copy->source, types[copy->target]);
      }
    });
  }
  for (auto [type, buffer] : llvm::zip_equal(types, plan.buffers))
    if (!type)
      type = MemRefType::get(int64_t(buffer->bytes), IntegerType::get(function.getContext(), 8));
  return types;
}

ShardMemory::ShardMemory(kernel::ShardsOp op, FunctionType function, const runtime::PlanT &plan,
                         ArrayRef<gpu::GPUFuncOp> kernels, ArrayRef<TypedAttr> constants,
                         int64_t resident, const TargetInfo &target) {
  unsigned firstResult = op.getNumOperands() + constants.size();
  // The arena gives two buffers one place only if they never live at the same time.
  DenseMap<std::tuple<unsigned, uint64_t, Type>, unsigned> numbers;
  for (auto [buffer, type] :
       llvm::zip_equal(plan.buffers, findTypes(plan, function, kernels, constants))) {
    auto [number, isNew] =
        numbers.try_emplace({unsigned(buffer->space),
                             buffer->space == Space::Arena ? buffer->offset : buffer->index, type},
                            homes.size());
    homeOf.push_back(number->second);
    if (!isNew)
      continue;
    Home &home = homes.emplace_back(Home{type});
    if (buffer->space == Space::Constant) {
      home.slice = Slice{op.getNumOperands() + buffer->index};
    } else if (buffer->space == Space::Result) {
      home.target = Slice{firstResult + buffer->index, type.getNumElements()};
    } else if (buffer->space == Space::Parameter) {
      bool isShared = op.getOperand(buffer->index).getType() == function.getInput(buffer->index);
      // The nearest cache holds what is only read as well as shared memory would.
      (isShared || countBytes(type) % kAlignment == 0 ? home.slice : home.source) =
          Slice{buffer->index, isShared ? 0 : type.getNumElements()};
    }
  }

  bool multiplies = false;
  runtime::walk(plan.steps, [&](const runtime::StepT &step) {
    const runtime::LaunchT *launch = step.action.AsLaunch();
    if (!launch || !hasMatrixStep(kernels[launch->kernel]))
      return;
    multiplies = true;
    for (uint32_t buffer : launch->arguments)
      if (Home &home = homes[homeOf[buffer]]; countBytes(home.type) % Window::kLineBytes == 0) {
        home.isSwizzled = true;
        // Weights are worth a copy, since their rows would meet in the banks of the cache.
        if (home.slice && !home.slice->stride)
          std::swap(home.slice, home.source);
      }
  });
  // The rest of an SM's memory is left to its cache, which holds what all shards read.
  int64_t room = multiplies ? target.sharedBytesPerSm - resident * kernel::kTileAlignment
                            : target.sharedBytesPerSm * 2 / 3;
  int64_t sharedBytes = std::min(target.maxTileBytes, room / resident);

  std::multimap<int64_t, Home *> bySize;
  for (Home &home : homes)
    if (!home.slice)
      bySize.emplace(llvm::alignTo(countBytes(home.type), kAlignment), &home);
  for (auto [bytes, home] : bySize) {
    if ((sharedBytes -= bytes) >= 0)
      continue;
    if (home->source && bytes == countBytes(home->type)) {
      std::swap(home->slice, home->source);
      continue;
    }
    if (home->target && bytes == countBytes(home->type)) {
      std::swap(home->slice, home->target);
      continue;
    }
    auto *entry = scratch.try_emplace(home->type.getElementType()).first;
    auto argument = unsigned(firstResult + op.getNumResults() + (entry - scratch.begin()));
    home->slice = Slice{argument, 0, entry->second};
    entry->second += bytes * 8 / home->type.getElementTypeBitWidth();
  }
  for (Home &home : homes)
    if (home.slice && home.slice->argument >= firstResult + op.getNumResults())
      home.slice->stride = scratch[home.type.getElementType()];
}
