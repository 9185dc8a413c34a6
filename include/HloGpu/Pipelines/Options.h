#ifndef HLOGPU_PIPELINES_OPTIONS_H
#define HLOGPU_PIPELINES_OPTIONS_H

#include "HloGpu/Target/Profiling.h"

#include "mlir/Pass/PassOptions.h"
#include "llvm/Support/CodeGen.h"

namespace hlogpu {

/// The options of `hlogpu-pipeline`, which are also the flags of both tools.
struct PipelineOptions : mlir::PassPipelineOptions<PipelineOptions> {
  using desc = llvm::cl::desc;

  Option<std::string> target{*this, "target", llvm::cl::init("sm_90a"),
                             desc("sm_75 ... sm_121, gfx908 ... gfx1201, host, or a CPU triple")};
  Option<std::string> function{*this, "function",
                               desc("The function to compile, where there are several")};
  Option<std::string> shapes{
      *this, "shapes",
      desc("Each parameter's sizes or bounds where the input has '?', as in <=64x48,48x16")};
  Option<bool> ftz{*this, "ftz", desc("Flush f32 subnormals to zero")};
  Option<unsigned> maxUnroll{*this, "max-unroll",
                             desc("The most elements per thread and step; 0 sets no limit")};
  Option<bool> deterministic{*this, "deterministic", desc("Never combine floats through atomics")};
  Option<bool> tune{*this, "tune",
                    desc("First time other schedules on this machine, and keep the winners")};
  Option<std::string> tunedFile{*this, "tuned-file", llvm::cl::init("hlogpu-tuned.json"),
                                desc("Where the winners of --tune are kept; empty to use none")};
  Option<bool> lines{*this, "g", desc("Carry source lines into the code for a GPU")};
  Option<bool> inPlace{*this, "in-place", llvm::cl::init(true),
                       desc("Let results overwrite the parameters that the program offers")};
  Option<bool> libraries{
      *this, "libraries",
      desc("Give large contractions to cuBLASLt and cuDNN, or to oneDNN; by "
           "default only in an exe for NVIDIA, and on the devices cuda and cpu")};
  ListOption<std::string> disablePasses{*this, "disable-passes",
                                        desc("Optional passes to leave out, or 'all'")};
  ListOption<std::string> customCalls{
      *this, "custom-calls", desc("The custom targets that will be registered with the runtime")};
  Option<Profiling> profile{
      *this, "profile", desc("Time each kernel"), llvm::cl::ValueOptional,
      llvm::cl::values(
          clEnumValN(Profiling::Off, "off", "Not at all"),
          clEnumValN(Profiling::Cycles, "", "As cycles"),
          clEnumValN(Profiling::Cycles, "cycles", "In an object file, by the cycle counter"),
          clEnumValN(Profiling::Clock, "clock", "In an object file, by the monotonic clock"))};

  // For CPU targets.
  Option<std::string> cpu{*this, "cpu", desc("LLVM's name of the processor, such as cortex-a53")};
  Option<std::string> features{*this, "features", desc("LLVM's features, such as +avx2,+fma")};
  Option<std::string> entryPoint{*this, "entry-point", llvm::cl::init("hlogpu_main"),
                                 desc("The C function in an object file")};
  Option<llvm::Reloc::Model> relocationModel{
      *this, "relocation-model", llvm::cl::init(llvm::Reloc::PIC_), desc("Of an object file"),
      llvm::cl::values(clEnumValN(llvm::Reloc::Static, "static", "For a fixed address"),
                       clEnumValN(llvm::Reloc::PIC_, "pic", "Position-independent"))};

  /// For a program that HloGpu's runtime will run, which can call libraries.
  void preferLibraries() {
    if (!libraries.hasValue())
      libraries = true;
  }

  /// A question about the first name among `flags` that is nearly an option's; else nothing.
  std::string suggestName(llvm::StringRef flags) const;

  /// Makes each option a flag of this process while `parse` reads the command line. For tools only.
  void parseAsFlags(llvm::cl::OptionCategory &category, llvm::function_ref<void()> parse);
};

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_OPTIONS_H
