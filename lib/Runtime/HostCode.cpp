#include "HloGpu/Runtime/Executable.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

namespace hlogpu::runtime {

static std::shared_ptr<void> openLibrary(const std::vector<uint8_t> &image) {
  std::shared_ptr<FILE> file(fdopen(memfd_create("hlogpu-kernels", MFD_CLOEXEC), "w"),
                             [](FILE *file) { (void)(file && std::fclose(file)); });
  if (!file || !std::fwrite(image.data(), image.size(), 1, file.get()) || std::fflush(file.get()))
    fail("cannot hold the kernels' code in memory: ", std::strerror(errno));
  // Kernels call these without naming them, and a host such as Python keeps them local.
  for (const char *support : {"libm.so.6", "libgcc_s.so.1"})
    dlopen(support, RTLD_LAZY | RTLD_GLOBAL);
  void *library = dlopen(concat("/proc/self/fd/", fileno(file.get())).c_str(), RTLD_NOW);
  if (!library)
    fail("cannot load the kernels on this machine: ", dlerror());
  // The loader tells libraries apart by path, so the descriptor must not be used again meanwhile.
  return {library, [file](void *library) { dlclose(library); }};
}

HostCode::HostCode(const PlanT &plan) {
  for (const auto &module : plan.modules) {
    if (module->format != CodeFormat::SharedLibrary)
      fail("the executable is compiled for ", plan.target, ", not for a CPU");
    libraries.push_back(openLibrary(module->image));
  }
  for (const auto &kernel : plan.kernels) {
    void *address = libraries.empty()
                        ? nullptr
                        : dlsym(libraries[kernel->module_index].get(), kernel->symbol.c_str());
    if (!address)
      fail("the executable has no code for kernel '", kernel->symbol, "'");
    kernels.push_back(reinterpret_cast<HostKernel>(address));
  }
}

} // namespace hlogpu::runtime
