// The compiler and the tools, and what saving and the cache need from LLVM.

#include "Bindings.h"
#include "Tools.h"

#include "HloGpu/Pipelines/Output.h"
#include "HloGpu/Pipelines/Text.h"
#include "HloGpu/Runner/Tune.h"
#include "HloGpu/Runtime/Fork.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/thread.h"
#include "llvm/TargetParser/Host.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <future>
#include <set>

namespace hlogpu::python {
namespace {

/// What a compiler's thread works on. It may outlast the call that started it.
struct Job {
  std::unique_ptr<llvm::MemoryBuffer> file;
  std::atomic<bool> stop = false;
  std::string messages;
  llvm::raw_string_ostream stream{messages};
};

/// `exit` must not destroy LLVM's globals under a job that is still stopping. It destroys its own
/// thread's variables before any of those.
void awaitJobsAtExit() {
  struct Waiter {
    ~Waiter() { runtime::ForkDelay::awaitAll(); }
  };
  thread_local Waiter waiter;
}

/// The output, or None on failure, and the diagnostics. The work has a thread of its own, so that
/// this one can run Python's signal handlers, and leave at once if one of them raises.
nb::tuple collect(const nb::bytes &text, const nb::bytes &name,
                  std::function<llvm::FailureOr<std::string>(Job &)> work) {
  constexpr std::optional<unsigned> kStackBytes = 64 << 20;
  auto job = std::make_shared<Job>();
  job->file = llvm::MemoryBuffer::getMemBufferCopy({text.c_str(), text.size()},
                                                   llvm::StringRef(name.c_str(), name.size()));
  std::packaged_task<llvm::FailureOr<std::string>()> task(
      [job, work = std::move(work)] { return work(*job); });
  auto pending = task.get_future();
  llvm::thread(kStackBytes, std::move(task)).detach();
  auto hasEnded = [&] {
    nb::gil_scoped_release released;
    return pending.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!hasEnded())
    if (PyErr_CheckSignals()) {
      job->stop = true;
      awaitJobsAtExit();
      throw nb::python_error();
    }

  llvm::FailureOr<std::string> output = pending.get();
  auto toBytes = [](const std::string &text) -> nb::object {
    return nb::bytes(text.data(), text.size());
  };
  return nb::make_tuple(succeeded(output) ? toBytes(*output) : nb::none(), toBytes(job->messages));
}

void writeFile(const nb::bytes &path, const nb::bytes &contents, unsigned mode) {
  std::string name(path.c_str(), path.size());
  if (name.find('\0') != std::string::npos)
    throw nb::value_error("embedded null byte");
  llvm::StringRef bytes(contents.c_str(), contents.size());
  std::error_code error;
  {
    nb::gil_scoped_release released;
    error = writeWholeFile(name, [&](llvm::raw_ostream &file) { file << bytes; }, mode);
  }
  if (error) {
    errno = error.value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, name.c_str());
    throw nb::python_error();
  }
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
    return collect(text, name, [=](Job &job) {
      return compileText(*job.file, flags, stage, job.stream, job.stop, runner::tune);
    });
  });
  module.def("transform",
             [](const nb::bytes &text, const nb::bytes &name, const std::string &pipeline) {
               return collect(text, name, [=](Job &job) {
                 return transformText(*job.file, pipeline, job.stream, job.stop);
               });
             });
  module.def("outline", [](const nb::bytes &text, const nb::bytes &name, const std::string &key) {
    return collect(text, name, [=](Job &job) { return outlineText(*job.file, key, job.stream); });
  });

  module.def("write_file", writeFile);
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
