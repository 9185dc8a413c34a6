#include "CudnnGraph.h"

#include "HloGpu/Runtime/Tensor.h"

#include <algorithm>
#include <array>
#include <map>

#define CUDNN_FUNCTION(name) LIBRARY_FUNCTION(openCudnn, name)
#define CUDNN_CALL(name, ...) checkStatus(CUDNN_FUNCTION(name)(__VA_ARGS__), #name)

namespace hlogpu::runtime::cuda {
namespace {

void *openCudnn() {
  // cuDNN loads these by name, and does not look in all the places that we do.
  openLibrary(concat("libcublasLt.so.", CUDA_VERSION / 1000));
  openLibrary(concat("libnvrtc.so.", CUDA_VERSION / 1000));
  return openLibrary("libcudnn.so.9");
}

void checkStatus(cudnnStatus_t status, const char *call) {
  if (status != CUDNN_STATUS_SUCCESS)
    fail(call, " failed: ", CUDNN_FUNCTION(cudnnGetErrorString)(status));
}

Descriptor create(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t object = nullptr;
  CUDNN_CALL(cudnnBackendCreateDescriptor, type, &object);
  return {{object, CUDNN_FUNCTION(cudnnBackendDestroyDescriptor)}};
}

/// Fills `values` from the front, and returns how many there are.
int64_t get(const Descriptor &owner, Setting::Name name, cudnnBackendAttributeType_t type,
            void *values, int64_t room = 1) {
  int64_t count = 0;
  CUDNN_CALL(cudnnBackendGetAttribute, owner.object.get(), name, type, room, &count, values);
  return count;
}

std::vector<Descriptor> getDescriptors(const Descriptor &owner, Setting::Name name,
                                       cudnnBackendDescriptorType_t type, int64_t room) {
  std::vector<Descriptor> all(room);
  std::ranges::generate(all, [&] { return create(type); });
  Setting objects(name, all);
  all.resize(std::min(room, get(owner, name, objects.type, objects.bytes.data(), room)));
  return all;
}

using Notes = std::vector<cudnnBackendNumericalNote_t>;

Notes getNotes(const Descriptor &configuration) {
  Descriptor engine =
      getDescriptors(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
          .at(0);
  Notes notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  notes.resize(get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                   notes.data(), std::ssize(notes)));
  return notes;
}

bool isFaithful(const Notes &notes) {
  // An FFT or Winograd's method would spread a NaN to windows that do not hold it.
  constexpr std::array kFaults = {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                                  CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
                                  CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                                  CUDNN_NUMERICAL_NOTE_FFT, CUDNN_NUMERICAL_NOTE_WINOGRAD};
  return std::ranges::find_first_of(notes, kFaults) == notes.end();
}

Descriptor choosePlan(const Descriptor &graph, uint64_t workspaceBytes, const EngineChoice &choice,
                      void *handle) {
  constexpr int64_t kMostEngines = 64;
  std::vector<Descriptor> wasteful;
  std::string reason = "none is exact enough and fits the workspace";
  for (cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptor heuristic = describe(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                                    {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph},
                                     {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode}});
    for (Descriptor &configuration :
         getDescriptors(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                        CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostEngines)) {
      configuration.parts = {heuristic};
      try {
        Notes notes = getNotes(configuration);
        // An engine without tensor cores may be a hundred times slower than one that came earlier.
        bool hasTensorCores = std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
        if (!isFaithful(notes) || (hasTensorCores ? !choice.mayUseTensorCores : !wasteful.empty()))
          continue;
        Descriptor plan = describe(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                                   {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle},
                                    {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration}});
        uint64_t needed = 0;
        get(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &needed);
        if (needed <= workspaceBytes / 2)
          return plan;
        if (needed <= workspaceBytes)
          wasteful.push_back(plan);
      } catch (const Error &error) {
        reason = error.what();
      }
      if (wasteful.size() == choice.rivals)
        break;
    }
    if (!wasteful.empty())
      return wasteful.front();
  }
  fail("cuDNN has no engine for this call: ", reason);
}

} // namespace

Setting::Setting(Name name, std::vector<Descriptor> descriptors)
    : name(name), type(CUDNN_TYPE_BACKEND_DESCRIPTOR), count(std::ssize(descriptors)),
      parts(std::move(descriptors)) {
  for (const Descriptor &part : parts) {
    void *object = part.object.get();
    bytes.append(reinterpret_cast<const char *>(&object), sizeof object);
  }
}

Descriptor describe(cudnnBackendDescriptorType_t type, const std::vector<Setting> &settings) {
  Descriptor descriptor = create(type);
  for (const Setting &setting : settings) {
    CUDNN_CALL(cudnnBackendSetAttribute, descriptor.object.get(), setting.name, setting.type,
               setting.count, setting.bytes.data());
    descriptor.parts.insert(descriptor.parts.end(), setting.parts.begin(), setting.parts.end());
  }
  CUDNN_CALL(cudnnBackendFinalize, descriptor.object.get());
  return descriptor;
}

cudnnDataType_t CudnnGraph::getType(const ViewT &view) {
  static const std::map<std::string, cudnnDataType_t> types = {{"bf16", CUDNN_DATA_BFLOAT16},
                                                               {"f16", CUDNN_DATA_HALF},
                                                               {"f32", CUDNN_DATA_FLOAT},
                                                               {"f64", CUDNN_DATA_DOUBLE},
                                                               {"s32", CUDNN_DATA_INT32}};
  if (!types.contains(view.element_type))
    fail("cuDNN has no type ", view.element_type);
  return types.at(view.element_type);
}

CudnnGraph::Tensor CudnnGraph::addTensor(cudnnDataType_t type, const Sizes &sizes,
                                         const Sizes &strides, Setting kind) {
  return {describe(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                   {{CUDNN_ATTR_TENSOR_DATA_TYPE, type},
                    {CUDNN_ATTR_TENSOR_DIMENSIONS, sizes},
                    {CUDNN_ATTR_TENSOR_STRIDES, strides},
                    {CUDNN_ATTR_TENSOR_UNIQUE_ID, Sizes{++tensors}},
                    {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Sizes{kBufferAlignment}},
                    std::move(kind)}),
          sizes};
}

CudnnGraph::Tensor CudnnGraph::addArgument(size_t number, const ViewT &view) {
  if (getOffsetBytes(view) % kBufferAlignment)
    fail("cuDNN needs arrays at multiples of ", kBufferAlignment, " bytes");
  places.push_back({tensors + 1, number, getOffsetBytes(view)});
  return addTensor(getType(view), view.sizes, view.strides,
                   {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, false});
}

CudnnGraph::Tensor CudnnGraph::addScalar(cudnnDataType_t type, uint32_t bits) {
  scalars.emplace_back(tensors + 1, bits);
  return addTensor(type, Sizes(4, 1), Sizes(4, 1),
                   {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true});
}

static Sizes getDenseStrides(const Sizes &sizes) {
  Sizes strides(sizes.size(), 1);
  for (size_t i = sizes.size() - 1; i > 0; --i)
    strides[i - 1] = strides[i] * sizes[i];
  return strides;
}

CudnnGraph::Tensor CudnnGraph::addScratch(const Sizes &sizes) {
  places.push_back({tensors + 1, std::nullopt, scratchBytes});
  scratchBytes += alignForLibraries(sizeof(float) * countElements(sizes));
  return addTensor(CUDNN_DATA_FLOAT, sizes, getDenseStrides(sizes),
                   {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, false});
}

CudnnGraph::Tensor CudnnGraph::addVirtual(const Sizes &sizes, cudnnDataType_t type,
                                          const Sizes &strides) {
  return addTensor(type, sizes, strides.empty() ? getDenseStrides(sizes) : strides,
                   {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true});
}

void CudnnGraph::addOperation(cudnnBackendDescriptorType_t type,
                              const std::vector<Setting> &settings) {
  operations.push_back(describe(type, settings));
}

ReadyCall CudnnGraph::build(uint64_t workspaceBytes, const EngineChoice &choice,
                            Handle &handle) && {
  if (!handle) {
    cudnnHandle_t created = nullptr;
    CUDNN_CALL(cudnnCreate, &created);
    handle = {created, CUDNN_FUNCTION(cudnnDestroy)};
  }
  void *library = handle.get();
  Descriptor graph = describe(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                              {{CUDNN_ATTR_OPERATIONGRAPH_OPS, operations},
                               {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &library}});
  if (scratchBytes > workspaceBytes)
    fail("cuDNN needs over ", scratchBytes, " bytes of workspace, but has ", workspaceBytes);
  Descriptor plan = choosePlan(graph, workspaceBytes - scratchBytes, choice, library);

  return [handle, plan, places = std::move(places), scratchBytes = scratchBytes,
          scalars = std::move(scalars)](std::span<void *const> buffers, CUstream stream) {
    Sizes numbers;
    std::vector<const void *> addresses;
    for (const auto &[number, argument, offset] : places) {
      addresses.push_back(static_cast<std::byte *>(buffers[argument.value_or(buffers.size() - 1)]) +
                          offset);
      numbers.push_back(number);
    }
    void *workspace = static_cast<std::byte *>(buffers.back()) + scratchBytes;
    for (const auto &[number, bits] : scalars) {
      addresses.push_back(&bits);
      numbers.push_back(number);
    }
    Descriptor pack =
        describe(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                 {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.data(),
                   addresses.size()},
                  {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, numbers},
                  {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &workspace}});
    CUDNN_CALL(cudnnSetStream, cudnnHandle_t(handle.get()), stream);
    cudnnStatus_t status = CUDNN_FUNCTION(cudnnBackendExecute)(
        cudnnHandle_t(handle.get()), plan.object.get(), pack.object.get());
    // The stream may not outlive this call.
    cudnnStatus_t reset = CUDNN_FUNCTION(cudnnSetStream)(cudnnHandle_t(handle.get()), nullptr);
    checkStatus(status, "cudnnBackendExecute");
    checkStatus(reset, "cudnnSetStream");
  };
}

} // namespace hlogpu::runtime::cuda
