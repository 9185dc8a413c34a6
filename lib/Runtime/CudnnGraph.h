// A small builder for the operation graphs of cuDNN's backend API.

#ifndef HLOGPU_LIB_RUNTIME_CUDNNGRAPH_H
#define HLOGPU_LIB_RUNTIME_CUDNNGRAPH_H

#include "Libraries.h"

#include <cudnn_graph.h>

#include <bit>
#include <optional>

namespace hlogpu::runtime::cuda {

using Sizes = std::vector<int64_t>;

/// One of cuDNN's objects, with those that it refers to.
struct Descriptor {
  std::shared_ptr<void> object;
  std::vector<Descriptor> parts = {};
};

/// A value for one attribute of a descriptor.
struct Setting {
  using Name = cudnnBackendAttributeName_t;

  template <typename Value>
  Setting(Name name, cudnnBackendAttributeType_t type, const Value *values, size_t count = 1)
      : name(name), type(type), count(int64_t(count)),
        bytes(reinterpret_cast<const char *>(values), count * sizeof(Value)) {}
  template <typename Value>
    requires(!std::is_pointer_v<Value>)
  Setting(Name name, cudnnBackendAttributeType_t type, Value value) : Setting(name, type, &value) {}

  Setting(Name name, cudnnDataType_t value) : Setting(name, CUDNN_TYPE_DATA_TYPE, value) {}
  Setting(Name name, const Sizes &values)
      : Setting(name, CUDNN_TYPE_INT64, values.data(), values.size()) {}
  Setting(Name name, std::vector<Descriptor> descriptors);
  Setting(Name name, const Descriptor &descriptor) : Setting(name, std::vector{descriptor}) {}

  Name name;
  cudnnBackendAttributeType_t type;
  int64_t count;
  std::string bytes;
  std::vector<Descriptor> parts;
};

/// Creates, sets and finalizes a descriptor.
Descriptor describe(cudnnBackendDescriptorType_t type, const std::vector<Setting> &settings);

struct EngineChoice {
  bool mayUseTensorCores;
  /// Among so many of the first engines, one on tensor cores that leaves half of the workspace free
  /// is preferred.
  size_t rivals;
};

class CudnnGraph {
public:
  struct Tensor : Descriptor {
    Sizes sizes;
  };

  /// The call's argument with this number.
  Tensor addArgument(size_t number, const ViewT &view);
  /// An f32 array at the start of the call's workspace.
  Tensor addScratch(const Sizes &sizes);
  /// An f32 or an s32.
  template <typename Number>
  Tensor addScalar(Number value) {
    return addScalar(std::is_integral_v<Number> ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT,
                     std::bit_cast<uint32_t>(value));
  }
  /// A value that never is in memory.
  Tensor addVirtual(const Sizes &sizes, cudnnDataType_t type = CUDNN_DATA_FLOAT,
                    const Sizes &strides = {});
  void addOperation(cudnnBackendDescriptorType_t type, const std::vector<Setting> &settings);

  /// Chooses the first of the heuristics' engines that repeats its results bit for bit, rounds no
  /// more than the types say, and makes do with the workspace, unless `choice` prefers a later one.
  ReadyCall build(uint64_t workspaceBytes, const EngineChoice &choice, Handle &handle) &&;

  static cudnnDataType_t getType(const ViewT &view);

private:
  Tensor addScalar(cudnnDataType_t type, uint32_t bits);
  Tensor addTensor(cudnnDataType_t type, const Sizes &sizes, const Sizes &strides, Setting kind);

  int64_t tensors = 0;
  std::vector<Descriptor> operations;
  /// Where a tensor lies: at an offset in one of the call's arguments, or else in its workspace.
  struct Place {
    int64_t tensor;
    std::optional<size_t> argument;
    uint64_t offset;
  };
  std::vector<Place> places;
  uint64_t scratchBytes = 0;
  /// The number of each scalar's tensor, and its bits.
  std::vector<std::pair<int64_t, uint64_t>> scalars;
};

void buildAttention(CudnnGraph &graph, const CallT &call);

} // namespace hlogpu::runtime::cuda

#endif // HLOGPU_LIB_RUNTIME_CUDNNGRAPH_H
