// Stands for HIP with two gfx942 GPUs. It prints launches instead of running them, and aborts when
// a call breaks one of HIP's documented rules, or when something is left at the end.

#include "HipApi.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include <elf.h>

#define EXPECT(rule) ((rule) ? void() : (std::fputs("broken: " #rule "\n", stderr), std::abort()))

namespace hlogpu::runtime::hip {
namespace {

constexpr int kMultiprocessors = 2, kBlocksEach = 3;
constexpr size_t kMemory = 1 << 30;

thread_local int current = 0;

struct Object {
  int device = current;
  /// The image of a module, or the name of a function.
  std::string text = {};
  bool hasTiming = false;
  /// For a stream or an event: the launches that have ended once it has.
  std::set<int> after = {};
};

struct State {
  ~State() {
    EXPECT(memory.empty() && objects.empty() && current == 0);
    std::puts("everything is released");
  }

  std::map<char *, size_t, std::greater<>> memory;
  std::map<Handle, Object> objects, functions;
  std::map<int, Object> defaultStreams;
  /// The launches that nobody has waited for, with their modules.
  std::map<int, Handle> running;
  std::map<Handle, Handle> modulesOfFunctions;
  int launches = 0;
} state;

Handle create(std::map<Handle, Object> &list, Object object) {
  static uintptr_t count = 0;
  return list.emplace(std::bit_cast<Handle>(++count), std::move(object)).first->first;
}

Object &get(Handle handle) {
  Object &object = handle ? state.objects.at(handle) : state.defaultStreams[current];
  EXPECT(object.device == current);
  return object;
}

Status destroy(Handle handle) {
  get(handle);
  state.objects.erase(handle);
  return kSuccess;
}

Status await(Handle handle) {
  for (int launch : get(handle).after)
    state.running.erase(launch);
  return kSuccess;
}

bool isOnDevice(void *address) {
  auto found = state.memory.lower_bound(static_cast<char *>(address));
  return found != state.memory.end() && address <= found->first + found->second;
}

Status start(const char *kind, Handle function, uint64_t blocks, unsigned threads, Handle stream) {
  const Object &kernel = state.functions.at(function);
  Handle module = state.modulesOfFunctions.at(function);
  get(module);
  EXPECT(blocks > 0 && threads <= 1024 && blocks * threads < 1ULL << 32);
  // The launches of one executable share its arena.
  for (auto [launch, other] : state.running)
    EXPECT(other != module || get(stream).after.contains(launch));
  state.running[++state.launches] = module;
  get(stream).after.insert(state.launches);
  std::printf("%s %s on GPU %d\n", kind, kernel.text.c_str(), current);
  std::fflush(stdout);
  return kSuccess;
}

} // namespace

extern "C" {

const char *hipGetErrorString(Status) { return "mock error"; }

Status hipGetDeviceCount(int *count) { return *count = 2, kSuccess; }
Status hipGetDevice(int *ordinal) { return *ordinal = current, kSuccess; }
Status hipSetDevice(int ordinal) { return current = ordinal, kSuccess; }

Status hipGetDevicePropertiesR0600(Properties *properties, int) {
  properties->multiprocessors = kMultiprocessors;
  properties->hasCooperativeLaunch = 1;
  std::ranges::copy("gfx942:sramecc+:xnack-", properties->architecture.begin());
  return kSuccess;
}

Status hipMalloc(void **address, size_t bytes) {
  if (bytes > kMemory)
    return kOutOfMemory;
  state.memory[static_cast<char *>(*address = std::calloc(bytes, 1))] = bytes;
  return kSuccess;
}

/// It waits for the whole device.
Status hipFree(void *address) {
  EXPECT(state.memory.erase(static_cast<char *>(address)));
  std::free(address);
  return kSuccess;
}

Status hipMemGetInfo(size_t *available, size_t *total) {
  return *available = *total = kMemory, kSuccess;
}

Status hipMemcpyAsync(void *target, const void *source, size_t bytes, int direction,
                      Handle stream) {
  EXPECT(direction == kAnyDirection &&
         (isOnDevice(target) || isOnDevice(const_cast<void *>(source))));
  get(stream);
  std::memcpy(target, source, bytes);
  return kSuccess;
}

Status hipStreamCreateWithFlags(Handle *stream, unsigned) {
  return *stream = create(state.objects, {}), kSuccess;
}
Status hipStreamDestroy(Handle stream) { return destroy(stream); }
Status hipStreamSynchronize(Handle stream) { return await(stream); }

Status hipStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  EXPECT(event && flags == 0);
  get(stream).after.insert(get(event).after.begin(), get(event).after.end());
  return kSuccess;
}

Status hipEventCreateWithFlags(Handle *event, unsigned flags) {
  return *event = create(state.objects, {.hasTiming = !(flags & kEventWithoutTiming)}), kSuccess;
}
Status hipEventDestroy(Handle event) { return destroy(event); }
Status hipEventRecord(Handle event, Handle stream) {
  return get(event).after = get(stream).after, kSuccess;
}
Status hipEventSynchronize(Handle event) { return await(event); }

Status hipEventElapsedTime(float *milliseconds, Handle start, Handle stop) {
  EXPECT(get(start).hasTiming && get(stop).hasTiming);
  for (int launch : get(stop).after)
    EXPECT(!state.running.contains(launch));
  return *milliseconds = 1, kSuccess;
}

Status hipModuleLoadData(Handle *module, const void *image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  EXPECT(header.e_machine == EM_AMDGPU && header.e_type == ET_DYN);
  std::string text(static_cast<const char *>(image), header.e_shoff);
  return *module = create(state.objects, {.text = text}), kSuccess;
}

Status hipModuleUnload(Handle module) {
  for (auto [launch, used] : state.running)
    EXPECT(used != module);
  return destroy(module);
}

Status hipModuleGetFunction(Handle *function, Handle module, const char *name) {
  EXPECT(get(module).text.find(name + std::string(".kd")) != std::string::npos);
  state.modulesOfFunctions[ *function = create(state.functions, {.text = name})] = module;
  return kSuccess;
}

Status hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Handle, int, size_t) {
  return *blocks = kBlocksEach, kSuccess;
}

Status hipModuleLaunchKernel(Handle function, unsigned blocks, unsigned, unsigned, unsigned threads,
                             unsigned, unsigned, unsigned, Handle stream, void **arguments,
                             void **keys) {
  auto getKey = [&](size_t index) { return std::bit_cast<uintptr_t>(keys[index]); };
  EXPECT(!arguments && getKey(0) == kArgumentBuffer && getKey(2) == kArgumentBytes &&
         getKey(4) == kEndOfKeys);
  std::span pointers(static_cast<void **>(keys[1]),
                     *static_cast<size_t *>(keys[3]) / sizeof(void *));
  EXPECT(std::ranges::all_of(pointers, isOnDevice));
  return start("launch", function, blocks, threads, stream);
}

Status hipModuleLaunchCooperativeKernel(Handle function, unsigned blocks, unsigned rows, unsigned,
                                        unsigned threads, unsigned, unsigned, unsigned,
                                        Handle stream, void **arguments) {
  EXPECT(blocks * rows <= kMultiprocessors * kBlocksEach &&
         isOnDevice(*static_cast<void **>(*arguments)));
  return start("cooperative launch", function, blocks, threads, stream);
}

} // extern "C"
} // namespace hlogpu::runtime::hip
