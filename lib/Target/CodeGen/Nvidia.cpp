#include "Backend.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>
#include <unistd.h>

using namespace hlogpu;
using llvm::Error;
using llvm::Expected;
using llvm::StringRef;

namespace {

// Embedded, so that the tools can be copied to a machine without the toolkit's files.
constexpr unsigned char kLibdevice[] = {
#embed HLOGPU_LIBDEVICE
};

/// Where NVIDIA's wheel has ptxas, if this code is part of ours.
std::string getWheelFolder() {
  Dl_info self{};
  dladdr(kLibdevice, &self);
  return llvm::sys::path::parent_path(self.dli_fname).str() + "/../nvidia/cu13/bin";
}

Expected<std::string> findTool(StringRef name) {
  llvm::SmallVector<StringRef> folders;
  std::optional<std::string> home = llvm::sys::Process::GetEnv("CUDA_HOME");
  std::string list = home ? *home + "/bin"
                          : HLOGPU_CUDA_DIR "/bin:/usr/local/cuda/bin:" + getWheelFolder() + ":" +
                                llvm::sys::Process::GetEnv("PATH").value_or("");
  StringRef(list).split(folders, ':');
  if (llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name, folders))
    return *path;
  return llvm::createStringError("cannot find " + name + " in " + list +
                                 "; set CUDA_HOME to a CUDA toolkit, or use --emit=ptx");
}

Error runTool(StringRef name, std::vector<StringRef> arguments) {
  Expected<std::string> path = findTool(name);
  if (!path)
    return path.takeError();
  arguments.insert(arguments.begin(), *path);
  // With a heap of ordinary pages, ptxas spends up to a quarter of its time on page faults.
  std::vector<StringRef> environment = llvm::toStringRefArray(environ);
  environment.emplace_back("GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216");
  std::string reason = "its messages are above";
  if (llvm::sys::ExecuteAndWait(*path, arguments, environment, {}, 0, 0, &reason))
    return llvm::createStringError(*path + " failed: " + reason);
  return Error::success();
}

/// LLVM flushes f16 along with f32. This takes `.ftz` off the f16 instructions again; on a
/// conversion it concerns only the f32 side.
std::string keepHalfSubnormals(StringRef ptx) {
  std::string kept;
  for (StringRef line : llvm::split(ptx, '\n')) {
    StringRef opcode = llvm::getToken(line).first;
    if (opcode.contains(".ftz") && !opcode.starts_with("cvt") &&
        (opcode.ends_with(".f16") || opcode.ends_with(".f16x2"))) {
      auto [before, after] = line.split(".ftz");
      kept += before;
      line = after;
    }
    kept.append(line).push_back('\n');
  }
  return kept;
}

/// A store may take the low bits of a wider register. If a float instruction wrote that register,
/// ptxas converts the number to an integer instead, so the bits pass through an `and` first.
std::string maskNarrowingStores(StringRef ptx) {
  std::string result;
  for (StringRef line : llvm::split(ptx, '\n')) {
    StringRef opcode = llvm::getToken(line).first;
    auto [start, values] = line.split("], ");
    unsigned bits = 0;
    if (!opcode.starts_with("st.") || opcode.rsplit(".b").second.getAsInteger(10, bits)) {
      result.append(line).push_back('\n');
      continue;
    }
    std::string masks, stored;
    llvm::SmallVector<StringRef> registers;
    values.trim("{};").split(registers, ", ");
    for (auto [number, value] : llvm::enumerate(registers)) {
      unsigned width = value.starts_with("%rd") ? 64 : value.starts_with("%rs") ? 16 : 32;
      std::string name = value.str();
      if (value.starts_with("%r") && width > bits) {
        name = llvm::formatv("low{0}", number);
        masks += llvm::formatv("\t.reg .b{0} {1}; and.b{0} {1}, {2}, {3};\n", width, name, value,
                               llvm::maxUIntN(bits));
      }
      stored += (number ? ", " : "") + name;
    }
    if (values.starts_with("{"))
      stored = "{" + stored + "}";
    result += masks.empty() ? (line + "\n").str()
                            : ("\t{\n" + masks + start + "], " + stored + ";\n\t}\n").str();
  }
  return result;
}

/// The inputs of a kernel that waits for the launch before it are still written when it starts, so
/// they are not constant in the sense of `ld.global.nc`. They are from the wait on, which is all
/// that the passes up to here have relied on.
void avoidReadOnlyCache(llvm::Module &module) {
  if (llvm::Function *wait = module.getFunction("llvm.nvvm.griddepcontrol.wait"))
    for (llvm::User *call : wait->users())
      for (llvm::Argument &argument : llvm::cast<llvm::Instruction>(call)->getFunction()->args())
        argument.removeAttr(llvm::Attribute::ReadOnly);
}

struct NvidiaBackend : Backend {
  using Backend::Backend;

  Machine getMachine() const override {
    // More than 4,352 bytes of parameters need PTX 8.1, and fences for shared memory alone 8.6.
    // Later chips ask for more than that by themselves.
    StringRef chip = options.target.name;
    return {"nvptx64-nvidia-cuda", chip.str(),
            llvm::StringSwitch<const char *>(chip)
                .StartsWith("sm_7", "+ptx81")
                .StartsWith("sm_8", "+ptx81")
                .StartsWith("sm_90", "+ptx86")
                .Default("")};
  }

  runtime::CodeFormat getFormat() const override { return runtime::CodeFormat::Cubin; }

  Error prepare(llvm::Module &module) const override {
    module.addModuleFlag(llvm::Module::Override, "nvvm-reflect-ftz", flushesToZero(module));
    return linkLibrary(module, kLibdevice);
  }

  // Kernels arrive tiled, unrolled and vectorised, and ptxas optimises them again. What is left
  // is to inline libdevice and to tidy up.
  StringRef getPasses() const override {
    return "nvvm-reflect,always-inline,cgscc(inline),globaldce,"
           "function(nvvm-intr-range,sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
           "loop-mssa(loop-rotate,licm),loop-unroll<O2>,early-cse<memssa>,"
           "instcombine<no-verify-fixpoint>,simplifycfg)";
  }

  std::string emitAssembly(llvm::Module &module, llvm::TargetMachine &machine) const override {
    avoidReadOnlyCache(module);
    std::string ptx = avoidPtxasFaults(maskNarrowingStores(Backend::emitAssembly(module, machine)));
    return flushesToZero(module) ? keepHalfSubnormals(ptx) : ptx;
  }

  Expected<std::string> emitBinary(llvm::Module &module,
                                   llvm::TargetMachine &machine) const override {
    std::string ptx = emitAssembly(module, machine);
    return runOnFiles(ptx, [&](const char *from, const char *to) {
      StringRef chip = options.target.name;
      std::vector<StringRef> arguments{"-arch", chip, from, "-o", to};
      if (!module.debug_compile_units().empty())
        arguments.emplace_back("-lineinfo");
      Error error = runTool("ptxas", arguments);
      if (error || !servesNewerChips || chip.ends_with("a"))
        return error;
      // The driver takes the cubin of a fat binary where that fits, and else compiles its PTX.
      auto describe = [&](StringRef kind, StringRef file) {
        return llvm::formatv("--image3=kind={0},sm={1},file={2}", kind, chip.drop_front(3), file)
            .str();
      };
      return runTool("fatbinary", {"--create", to, describe("elf", to), describe("ptx", from)});
    });
  }
};

} // namespace

std::unique_ptr<Backend> hlogpu::createNvidiaBackend(const CodeGenOptions &options) {
  return std::make_unique<NvidiaBackend>(options);
}
