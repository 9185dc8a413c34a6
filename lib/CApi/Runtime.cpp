#include "HloGpu-c/Runtime.h"

#include "HloGpu/Runtime/Executable.h"

#include <cstdio>

using namespace hlogpu::runtime;

struct HloGpuExecutable {
  std::unique_ptr<Executable> loaded;
};

namespace {

/// Of a fixed size, so that running out of memory can be reported too.
thread_local char lastError[1024];

/// No exception may reach C.
template <typename Action>
HloGpuStatus guard(Action action) {
  try {
    action();
    return HloGpuSuccess;
  } catch (const Error &error) {
    std::snprintf(lastError, sizeof lastError, "%s%s%s", error.place.c_str(),
                  error.place.empty() ? "" : ": ", error.what());
  } catch (const std::exception &error) {
    std::snprintf(lastError, sizeof lastError, "%s", error.what());
  }
  return HloGpuFailure;
}

template <typename Pointee>
Pointee *require(Pointee *pointer, const char *name) {
  if (!pointer)
    fail("'", name, "' is NULL");
  return pointer;
}

HloGpuStatus describe(const HloGpuExecutable *executable, decltype(PlanT::results) PlanT::*list,
                      size_t index, HloGpuTensor *description) {
  return guard([&] {
    const auto &tensors = require(executable, "executable")->loaded->getPlan().*list;
    if (index >= tensors.size())
      fail("the index is ", index, ", expected less than ", tensors.size());
    *require(description, "tensor") = describeForC(*tensors[index]);
  });
}

} // namespace

const char *hlogpuGetLastError() { return lastError; }

HloGpuStatus hlogpuRegisterCustomTarget(const char *name, HloGpuPlatform platform,
                                        HloGpuCustomTarget target, void *userData) {
  return guard([&] {
    registerCustomTarget(require(name, "name"), platform, require(target, "target"), userData);
  });
}

HloGpuStatus hlogpuLoad(const void *file, size_t bytes, int gpu, HloGpuExecutable **executable) {
  return guard([&] {
    *require(executable, "executable") = nullptr;
    PlanT plan = deserialize({static_cast<const char *>(require(file, "file")), bytes});
    *executable = new HloGpuExecutable{load(std::move(plan), gpu)};
  });
}

void hlogpuUnload(HloGpuExecutable *executable) { delete executable; }

const char *hlogpuGetTarget(const HloGpuExecutable *executable) {
  return executable ? executable->loaded->getPlan().target.c_str() : "";
}

size_t hlogpuCountParameters(const HloGpuExecutable *executable) {
  return executable ? executable->loaded->getPlan().parameters.size() : 0;
}

size_t hlogpuCountResults(const HloGpuExecutable *executable) {
  return executable ? executable->loaded->getPlan().results.size() : 0;
}

HloGpuStatus hlogpuGetParameter(const HloGpuExecutable *executable, size_t index,
                                HloGpuTensor *tensor) {
  return describe(executable, &PlanT::parameters, index, tensor);
}

HloGpuStatus hlogpuGetResult(const HloGpuExecutable *executable, size_t index,
                             HloGpuTensor *tensor) {
  return describe(executable, &PlanT::results, index, tensor);
}

HloGpuStatus hlogpuRun(HloGpuExecutable *executable, void *const *parameters, size_t parameterCount,
                       void *const *results, size_t resultCount, void *stream) {
  return guard([&] {
    require(executable, "executable")
        ->loaded->run(
            {parameterCount ? require(parameters, "parameters") : nullptr, parameterCount},
            {resultCount ? require(results, "results") : nullptr, resultCount}, {.stream = stream});
  });
}
