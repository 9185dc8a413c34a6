// The compiler for hosts that hold programs as text, such as the C API and Python. Each call has a
// context of its own, so calls may run side by side. Diagnostics are printed to `messages`.
// Once another thread sets `stop`, a call fails before its next pass or piece of machine code. A
// `fork` waits for the calls that are under way.

#ifndef HLOGPU_PIPELINES_TEXT_H
#define HLOGPU_PIPELINES_TEXT_H

#include "llvm/Support/LogicalResult.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "llvm/Support/raw_ostream.h"

#include <atomic>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace hlogpu {

struct PipelineOptions;
/// Carries out the option `tune`, which needs the runtime.
using Tune = llvm::LogicalResult (*)(mlir::ModuleOp, const PipelineOptions &, llvm::raw_ostream &);

/// What `hlogpu-opt --emit=STAGE` writes. `flags` are the options of `hlogpu-pipeline`.
llvm::FailureOr<std::string> compileText(llvm::MemoryBufferRef file, llvm::StringRef flags,
                                         llvm::StringRef stage, llvm::raw_ostream &messages,
                                         const std::atomic<bool> &stop = false,
                                         Tune tune = nullptr);

/// The program after a pipeline of our passes and upstream's, with or without
/// `builtin.module(...)`.
llvm::FailureOr<std::string> transformText(llvm::MemoryBufferRef file, llvm::StringRef pipeline,
                                           llvm::raw_ostream &messages,
                                           const std::atomic<bool> &stop = false);

/// A module in generic form after `hlogpu-outline-pieces`, for the MLIR that printed it to read
/// again. That may be another version, with the real StableHLO.
llvm::FailureOr<std::string> outlineText(llvm::MemoryBufferRef file, llvm::StringRef key,
                                         llvm::raw_ostream &messages);

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_TEXT_H
