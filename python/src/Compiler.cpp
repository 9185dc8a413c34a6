// The compiler and the tools, and what the cache needs from LLVM.

#include "Bindings.h"
#include "Tools.h"

#include "HloGpu/Pipelines/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/TargetParser/Host.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <set>

namespace hlogpu::python {
namespace {

/// The output, or None on failure, and the diagnostics.
nb::tuple collect(llvm::function_ref<llvm::FailureOr<std::string>(llvm::raw_ostream &)> work) {
  std::string messages;
  llvm::FailureOr<std::string> output;
  {
    nb::gil_scoped_release released;
    llvm::raw_string_ostream stream(messages);
    output = work(stream);
  }
  auto toBytes = [](const std::string &text) -> nb::object {
    return nb::bytes(text.data(), text.size());
  };
  return nb::make_tuple(succeeded(output) ? toBytes(*output) : nb::none(), toBytes(messages));
}

llvm::MemoryBufferRef asFile(const nb::bytes &text, const nb::bytes &name) {
  return {{text.c_str(), text.size()}, {name.c_str(), name.size()}};
}

nb::bytes readBuildId(const nb::bytes &path) {
  auto file = llvm::object::ObjectFile::createObjectFile(path.c_str());
  if (!file)
    throw std::runtime_error(llvm::toString(file.takeError()));
  llvm::object::BuildIDRef id = llvm::object::getBuildID(file->getBinary());
  return nb::bytes(id.data(), id.size());
}

std::string describeHostCpu() {
  std::set<std::string> features;
  for (const auto &[name, present] : llvm::sys::getHostCPUFeatures())
    if (present)
      features.insert(name.str());
  return llvm::sys::getHostCPUName().str() + " " + llvm::join(features, ",");
}

template <int (*tool)(int, char **)>
int runTool(const std::vector<nb::bytes> &arguments) {
  std::vector<char *> argv(arguments.size() + 1);
  llvm::transform(arguments, argv.begin(),
                  [](const nb::bytes &argument) { return const_cast<char *>(argument.c_str()); });
  return tool(int(arguments.size()), argv.data());
}

} // namespace

void bindCompiler(nb::module_ &module) {
  module.def("compile", [](const nb::bytes &text, const nb::bytes &name, const std::string &flags,
                           const std::string &stage) {
    return collect([&, file = asFile(text, name)](llvm::raw_ostream &messages) {
      return compileText(file, flags, stage, messages);
    });
  });
  module.def("transform",
             [](const nb::bytes &text, const nb::bytes &name, const std::string &pipeline) {
               return collect([&, file = asFile(text, name)](llvm::raw_ostream &messages) {
                 return transformText(file, pipeline, messages);
               });
             });

  module.def("read_build_id", readBuildId);
  module.def("describe_host_cpu", describeHostCpu);
  module.def("prune_cache", [](const nb::bytes &folder, uint64_t maxBytes) {
    llvm::CachePruningPolicy policy;
    policy.MaxSizeBytes = maxBytes;
    llvm::pruneCache(folder.c_str(), policy);
  });

  module.def("opt_main", runTool<optMain>);
  module.def("run_main", runTool<runMain>);
  module.def("lsp_server_main", runTool<lspServerMain>);
}

} // namespace hlogpu::python
