// Files that are often given by mistake.

#include "HloGpu/Conversion/StableHloToHlo.h"
#include "HloGpu/Pipelines/Compiler.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/Encoding.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/VersionTuple.h"

using namespace mlir;

static constexpr StringLiteral kBytecodeMagic = "ML\xefR";

std::string hlogpu::describeUnreadable(llvm::MemoryBufferRef file) {
  StringRef bytes = file.getBuffer();
  if (isBytecode(file)) {
    // A small number is stored as twice itself, plus one.
    unsigned version = bytes.size() > 4 ? uint8_t(bytes[4]) / 2 : 0;
    return version <= bytecode::kVersion
               ? ""
               : "this is MLIR bytecode of version " + std::to_string(version) +
                     ", but only versions up to " + std::to_string(bytecode::kVersion) +
                     " are read; write it as text, or with --emit-bytecode-version=" +
                     std::to_string(bytecode::kVersion);
  }
  if (bytes.starts_with("PK\x03\x04"))
    return "this is a zip archive, such as NumPy's .npz or PyTorch's .pt, and no program; export a "
           "model as StableHLO or linalg, and give each array as a .npy file with --input";
  if (bytes.starts_with("\x93NUMPY"))
    return "this is an array, and no program; give it with --input";
  if (runtime::isExecutable(bytes))
    return "this is an executable, which holds only machine code; run it with hlogpu-run";
  if (bytes.take_front(64).contains('\0') && bytes.contains(kBytecodeMagic))
    return "this file has MLIR bytecode inside, as the result of JAX's Exported.serialize() has; "
           "write the attribute mlir_module_serialized to a file instead";
  // A protocol buffer that starts with its first field, a name or a module, has other control bytes
  // too.
  auto isControl = [](char c) { return uint8_t(c) < ' ' && !llvm::isSpace(c); };
  if (bytes.starts_with("\n") && llvm::any_of(bytes.take_front(512), isControl))
    return "this looks like a protocol buffer, such as XLA's HloModuleProto; give XLA's text "
           "instead, which as_text(\"hlo\") in JAX and --xla_dump_hlo_as_text write";
  return "";
}

std::string hlogpu::describeLaterVersion(llvm::MemoryBufferRef file) {
  StringRef producer = file.getBuffer().substr(kBytecodeMagic.size() + 1, 64).split('\0').first;
  if (unsigned major = 0; isBytecode(file) && producer.consume_front("MLIR"))
    return producer.consumeInteger(10, major) || major <= LLVM_VERSION_MAJOR
               ? ""
               : llvm::formatv("this bytecode is from MLIR {0}, and may hold what MLIR {1} cannot "
                               "read; write it as text, or as a portable artifact of StableHLO",
                               major, LLVM_VERSION_MAJOR)
                     .str();
  llvm::VersionTuple written, known;
  if (!isBytecode(file) || !producer.consume_front("StableHLO_v") || written.tryParse(producer) ||
      known.tryParse(kStableHloVersion) || written <= known)
    return "";
  return ("this portable artifact is of StableHLO " + producer + "; serialize it for version " +
          kStableHloVersion + " or an earlier one")
      .str();
}
