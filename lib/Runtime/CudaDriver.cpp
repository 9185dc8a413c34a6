#include "CudaDriver.h"

#include "HloGpu/Runtime/Cuda.h"

#include <dlfcn.h>

#include <algorithm>

namespace hlogpu::runtime {
namespace cuda {

/// Machine code and libraries need a driver of their own major version, and our graphs CUDA 12.8.
constexpr int kNeededVersion = std::max(12080, CUDA_VERSION / 1000 * 1000);
constexpr const char *kNeededDriver = kNeededVersion < 13000   ? "driver 570 or later"
                                      : kNeededVersion < 14000 ? "driver 580 or later"
                                                               : "a later driver";

static std::string toDotted(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

static int getDriverVersion() {
  int version = 0;
  CUDA_CALL(cuDriverGetVersion, &version);
  return version;
}

std::string describeDriver() {
  return "the NVIDIA driver supports CUDA " + toDotted(getDriverVersion());
}

static void *openDriver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    fail("no NVIDIA GPU: its driver cannot be loaded (", dlerror(), ")");
  auto *start = reinterpret_cast<decltype(&cuInit)>(dlsym(library, "cuInit"));
  CUresult result = start ? start(0) : CUDA_ERROR_STUB_LIBRARY;
  if (result == CUDA_ERROR_NO_DEVICE)
    fail("no NVIDIA GPU: the driver finds none");
  if (result != CUDA_SUCCESS)
    fail("no NVIDIA GPU: its driver does not start (CUDA error ", result, ")");
  return library;
}

void *findFunction(const char *symbol) {
  static void *const library = openDriver();
  void *address = dlsym(library, symbol);
  if (!address)
    fail("the NVIDIA driver lacks ", symbol, "; install ", kNeededDriver);
  return address;
}

void check(CUresult result, const char *call) {
  if (result == CUDA_SUCCESS)
    return;
  const char *text = nullptr;
  CUDA_FUNCTION(cuGetErrorString)(result, &text);
  fail(call, " failed: ", text ? text : "unknown error", " (CUDA error ", result, ")");
}

static CUdevice findDevice(int ordinal) {
  int count = 0;
  CUDA_CALL(cuDeviceGetCount, &count);
  if (ordinal < 0 || ordinal >= count)
    fail("no NVIDIA GPU has the number ", ordinal, "; the driver finds ", count);
  CUdevice device = 0;
  CUDA_CALL(cuDeviceGet, &device, ordinal);
  return device;
}

std::string getTarget(CUdevice device) {
  int major = 0, minor = 0;
  CUDA_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  CUDA_CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  // Hopper's tensor cores are only in reach of code for that very chip.
  return concat("sm_", major, minor, major == 9 ? "a" : "");
}

void queueCopy(void *target, const void *source, uint64_t bytes, CUstream stream) {
  // With unified addressing, the driver knows each side from its address.
  if (bytes)
    CUDA_CALL(cuMemcpyAsync, CUdeviceptr(target), CUdeviceptr(source), bytes, stream);
}

Owned<CUevent> createEvent(unsigned flags) {
  CUevent event = nullptr;
  CUDA_CALL(cuEventCreate, &event, flags);
  return {event, CUDA_FUNCTION(cuEventDestroy)};
}

Owned<CUgraph> createGraph() {
  CUgraph graph = nullptr;
  CUDA_CALL(cuGraphCreate, &graph, 0);
  return {graph, CUDA_FUNCTION(cuGraphDestroy)};
}

CUgraphNodeType getType(CUgraphNode node) {
  CUgraphNodeType type{};
  CUDA_CALL(cuGraphNodeGetType, node, &type);
  return type;
}

Owned<CUstream> createStream() {
  CUstream stream = nullptr;
  CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return {stream, CUDA_FUNCTION(cuStreamDestroy)};
}

Gpu::Gpu(int ordinal) : device(findDevice(ordinal)) {
  if (getDriverVersion() < kNeededVersion)
    fail(describeDriver(), ", but this build of HloGpu needs CUDA ", toDotted(kNeededVersion),
         "; install ", kNeededDriver, ", or run on the CPU");
  CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device);
  try {
    Scope scope(context);
    ownStream = createStream();
  } catch (...) {
    CUDA_FUNCTION(cuDevicePrimaryCtxRelease)(device);
    throw;
  }
}

Gpu::~Gpu() {
  {
    Scope scope(context);
    ownStream.reset();
  }
  CUDA_FUNCTION(cuDevicePrimaryCtxRelease)(device);
}

Memory Gpu::allocate(uint64_t bytes) {
  if (!bytes)
    return {};
  Scope scope(context);
  CUdeviceptr address = 0;
  CUresult result = CUDA_FUNCTION(cuMemAlloc)(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    size_t available = 0, total = 0;
    CUDA_CALL(cuMemGetInfo, &available, &total);
    failForMemory(bytes, available, total);
  }
  check(result, "cuMemAlloc");
  return {reinterpret_cast<std::byte *>(address), [context = context](std::byte *address) {
            Scope scope(context);
            CUDA_FUNCTION(cuMemFree)(CUdeviceptr(address));
          }};
}

void Gpu::copy(void *target, const void *source, uint64_t bytes, Stream stream) {
  Scope scope(context);
  queueCopy(target, source, bytes, CUstream(stream));
}

void Gpu::wait(Stream stream) {
  Scope scope(context);
  CUDA_CALL(cuStreamSynchronize, CUstream(stream));
}

double Gpu::time(const std::function<void()> &queue, Stream stream) {
  Scope scope(context);
  Owned<CUevent> start = createEvent(CU_EVENT_DEFAULT), stop = createEvent(CU_EVENT_DEFAULT);
  CUDA_CALL(cuEventRecord, start.get(), CUstream(stream));
  queue();
  CUDA_CALL(cuEventRecord, stop.get(), CUstream(stream));
  wait(stream);
  float milliseconds = 0;
  CUDA_CALL(cuEventElapsedTime, &milliseconds, start.get(), stop.get());
  return milliseconds * 1e3;
}

} // namespace cuda

bool hasCudaDevice() {
  try {
    cuda::findDevice(0);
    return true;
  } catch (const Error &) {
    return false;
  }
}

std::shared_ptr<Device> getCudaDevice(int ordinal) { return std::make_shared<cuda::Gpu>(ordinal); }

Card describeCudaCard(int ordinal) {
  CUdevice device = cuda::findDevice(ordinal);
  int sms = 0, cacheBytes = 0, sharedBytes = 0;
  CUDA_CALL(cuDeviceGetAttribute, &sharedBytes,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device);
  CUDA_CALL(cuDeviceGetAttribute, &sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  CUDA_CALL(cuDeviceGetAttribute, &cacheBytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device);
  return {cuda::getTarget(device), sms, cacheBytes, sharedBytes};
}

} // namespace hlogpu::runtime
