// From the LLVM dialect to machine code. Every failure is reported as a diagnostic.

#ifndef HLOGPU_TARGET_CODEGEN_H
#define HLOGPU_TARGET_CODEGEN_H

#include "HloGpu/Runtime/Plan.h"
#include "HloGpu/Target/Profiling.h"
#include "HloGpu/Target/TargetInfo.h"

#include "mlir/IR/Action.h"
#include "mlir/IR/Operation.h"

namespace hlogpu {

/// A C function that runs a whole plan on one core.
struct EntryPoint {
  std::string name;
  const runtime::PlanT *plan;
  Profiling profile = Profiling::Off;
};

struct CodeGenOptions {
  TargetInfo target;
  /// For a CPU target. Where they are empty, `host` takes this machine's, and a triple its
  /// baseline.
  std::string cpu = {}, features = {};
  bool positionIndependent = true;
  /// For a CPU target: flushes f32 subnormals. A GPU's kernels say so themselves.
  bool ftz = false;
  /// For a CPU target: without this, code is several times slower, and made many times faster.
  bool optimize = true;
  /// For a CPU target: adds this function, and makes it the only symbol.
  std::optional<EntryPoint> entryPoint = std::nullopt;
};

enum class CodeForm : uint8_t {
  /// Optimised, with the device library linked in.
  LlvmIr,
  /// PTX, for NVIDIA.
  Assembly,
  Object,
  /// What the device loads: a cubin, an HSACO or a shared library.
  Binary,
};

/// Compiles all of `module`, a `gpu.module` or `builtin.module` in the LLVM dialect, as one piece.
mlir::FailureOr<std::string> generateCode(mlir::Operation *module, const CodeGenOptions &options,
                                          CodeForm form);

/// Compiles the kernels that `plan` names, in parallel pieces, and adds the binaries to it.
mlir::LogicalResult generateModules(mlir::Operation *module, const CodeGenOptions &options,
                                    runtime::PlanT &plan);

/// The C header that declares `entry` and the sizes of its buffers.
std::string generateHeader(const EntryPoint &entry);

/// Tells a context's action handler that `generateModules` compiles one of its modules.
struct CodeGenAction : mlir::tracing::ActionImpl<CodeGenAction> {
  CodeGenAction(llvm::ArrayRef<mlir::IRUnit> units, size_t index, size_t count)
      : ActionImpl(units), index(index), count(count) {}

  static constexpr llvm::StringLiteral tag = "hlogpu-code-generation";
  size_t index, count;
};

} // namespace hlogpu

#endif // HLOGPU_TARGET_CODEGEN_H
