#ifndef HLOGPU_RUNTIME_PLAN_H
#define HLOGPU_RUNTIME_PLAN_H

#include <flatbuffers/flatbuffers.h>

#include <cstring>

/// FlatBuffers' verifier accepts a vector of these that is aligned to only four bytes.
template <>
struct flatbuffers::IndirectHelper<int64_t> {
  using return_type = int64_t;
  using mutable_return_type = int64_t;
  // NOLINTBEGIN(readability-identifier-naming)
  static constexpr size_t element_stride = sizeof(int64_t);
  static int64_t Read(const uint8_t *elements, uoffset_t index) {
    int64_t value = 0;
    std::memcpy(&value, elements + index * element_stride, sizeof value);
    return value;
  }
  // NOLINTEND(readability-identifier-naming)
};

// Each table X of Plan.fbs is a plain struct XT here: PlanT, TensorT, LaunchT and so on.
#include "HloGpu/Runtime/Plan_generated.h"

#include "HloGpu/Runtime/Error.h"

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace hlogpu::runtime {

/// The version of the `exe` files that this build writes. It reads all earlier ones too.
constexpr uint32_t kFormatVersion = 4;

inline size_t countResults(const CallT &call) {
  const AttentionT *attention = call.routine.AsAttention();
  return !attention ? 1 : attention->is_gradient ? 3 : 1 + attention->has_statistics;
}

/// Whether a call changes the buffer that is its argument with this number.
inline bool isWritten(const CallT &call, size_t argument) {
  const FftT *fft = call.routine.AsFft();
  return argument + countResults(call) >= call.views.size() || (fft && fft->overwrites_input);
}

/// How deep loops and branches may nest.
constexpr unsigned kMaxNesting = 64;

/// Kernels rely on this alignment of each argument.
constexpr uint64_t kBufferAlignment = 16;

using Steps = std::vector<std::unique_ptr<StepT>>;

/// Adds an entry to one of a plan's lists and returns it, to be filled in.
template <typename Entry>
Entry &append(std::vector<std::unique_ptr<Entry>> &list) {
  return *list.emplace_back(std::make_unique<Entry>());
}

/// Adds a LaunchT, CallT, CopyT, WhileT or BranchT and returns it, to be filled in.
template <typename ActionT>
ActionT &appendStep(Steps &steps) {
  ActionUnion &action = append(steps).action;
  action.Set(ActionT());
  return *static_cast<ActionT *>(action.value);
}

/// The condition and body of a loop, or the cases of a branch.
std::vector<const Steps *> getNestedSteps(const StepT &step);

/// Visits the steps in order, each before those nested in it.
void walk(const Steps &steps, const std::function<void(const StepT &)> &visit);

uint64_t countBytes(const PlanT &plan, std::span<const uint32_t> buffers);

/// Whether the call may round f32 inputs to TF32.
bool usesTf32(const CallT &call);

/// Throws unless all indices, sizes and ranges in the plan agree with each other.
void verify(const PlanT &plan);

/// The `plan` form. It has every field but the machine code.
std::string toJson(const PlanT &plan);

/// The `exe` form. Throws if the plan exceeds the format's 2 GiB.
std::string serialize(const PlanT &plan);

/// Whether `bytes` starts like an `exe` file.
bool isExecutable(std::string_view bytes);

/// Reads an `exe` file. Throws if it is damaged, too new, or inconsistent.
PlanT deserialize(std::string_view bytes);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_PLAN_H
