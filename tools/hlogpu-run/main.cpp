// Compiles a program, or loads an executable, and runs it.

#include "../Tools.h"

#include "HloGpu/Runner/Run.h"

#include "llvm/Support/InitLLVM.h"

using namespace hlogpu;
using runner::DeviceKind;
namespace cl = llvm::cl;

int hlogpu::runMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::OptionCategory category("HloGpu options");
  PipelineOptions options;
  cl::cat listed(category);
  cl::list<std::string> files(cl::Positional, cl::OneOrMore, cl::desc("FILE..."), listed);
  cl::opt<DeviceKind> device(
      "device", cl::desc("Where to run; by default cuda if there is a GPU, else cpu"), listed,
      cl::values(clEnumValN(DeviceKind::Cuda, "cuda", "The first NVIDIA GPU"),
                 clEnumValN(DeviceKind::Hip, "hip", "The first AMD GPU"),
                 clEnumValN(DeviceKind::Cpu, "cpu", "All cores of this machine"),
                 clEnumValN(DeviceKind::Sim, "sim", "The target's kernels, simulated and checked"),
                 clEnumValN(DeviceKind::Reference, "reference", "Plain loops, not optimised")));
  cl::list<std::string> inputs("input", cl::value_desc("A.npy"), listed,
                               cl::desc("The next parameter; random where absent or empty"));
  cl::opt<std::string> output("output", cl::value_desc("DIR"), listed,
                              cl::desc("Write the results to DIR/0.npy, DIR/1.npy, ..."));
  cl::list<std::string> libraries("custom-library", cl::value_desc("LIB.so"), listed,
                                  cl::desc("Holds functions named like the --custom-calls"));
  cl::opt<uint64_t> seed("seed", cl::desc("Selects the random inputs"), listed);
  cl::opt<bool> check("check", cl::desc("Compare the results with the reference's"), listed);
  cl::opt<bool> benchmark("benchmark", cl::desc("Time runs queued back to back"), listed);
  cl::opt<bool> json("json", cl::desc("Print the benchmark as one JSON object"), listed);
  cl::opt<bool> takeTurns("take-turns", listed,
                          cl::desc("Wait for a line of input before and after the benchmark"));
  cl::HideUnrelatedOptions(category);
  options.parseAsFlags(category,
                       [&] { cl::ParseCommandLineOptions(argc, argv, "Runs an HLO program\n"); });

  runner::RunRequest request{.files = {files.begin(), files.end()},
                             .device = device.getNumOccurrences() ? std::optional(device.getValue())
                                                                  : std::nullopt,
                             .inputs = {inputs.begin(), inputs.end()},
                             .output = output,
                             .libraries = {libraries.begin(), libraries.end()},
                             .seed = seed,
                             .check = check,
                             .benchmark = benchmark || json,
                             .json = json,
                             .profile = options.profile != Profiling::Off,
                             .takeTurns = takeTurns};
  return failed(runner::run(request, options, llvm::outs(), llvm::errs()));
}
