// What the rest of the runtime takes for granted about a plan.

#include "HloGpu/Runtime/Plan.h"
#include "HloGpu/Runtime/Tensor.h"

#include <algorithm>
#include <set>

namespace hlogpu::runtime {
namespace {

template <typename Entry>
const Entry &lookUp(const std::vector<std::unique_ptr<Entry>> &list, uint64_t index,
                    const char *what) {
  if (index >= list.size())
    fail("the plan uses ", what, " ", index, " but has only ", list.size());
  return *list[index];
}

bool areDistinctDims(const std::vector<int32_t> &dims, size_t rank) {
  return std::ranges::all_of(dims, [&](int32_t dim) { return size_t(dim) < rank; }) &&
         std::set(dims.begin(), dims.end()).size() == dims.size();
}

void verifyTensor(const TensorT &tensor) {
  size_t rank = tensor.dims.size();
  if (!areDistinctDims(tensor.minor_to_major, rank) ||
      (!tensor.minor_to_major.empty() && tensor.minor_to_major.size() != rank))
    fail("the layout of ", toString(tensor), " is no permutation of its dimensions");
  if (!areDistinctDims(tensor.bounded_dims, rank))
    fail(toString(tensor), " has a bound on a dimension that it lacks");
  if (tensor.bytes != getBufferBytes(tensor))
    fail(toString(tensor), " has ", tensor.bytes, " bytes, expected ", getBufferBytes(tensor));
}

void verifyAliases(const PlanT &plan) {
  std::set<int32_t> taken;
  for (const auto &result : plan.results) {
    int32_t index = result->aliased_parameter;
    if (index == -1)
      continue;
    const TensorT &parameter = lookUp(plan.parameters, index, "parameter");
    if (parameter.bytes != result->bytes)
      fail("the result ", toString(*result), " cannot alias the parameter ", toString(parameter));
    if (!taken.insert(index).second)
      fail("two results alias parameter ", index);
  }
}

uint64_t getCapacity(const PlanT &plan, const BufferT &buffer) {
  switch (buffer.space) {
  case Space::Parameter:
    return lookUp(plan.parameters, buffer.index, "parameter").bytes;
  case Space::Result:
    return lookUp(plan.results, buffer.index, "result").bytes;
  case Space::Constant:
    return lookUp(plan.constants, buffer.index, "constant").bytes;
  case Space::Arena:
    return plan.arena_bytes;
  case Space::Counters:
    return plan.counter_bytes;
  }
  fail("a buffer lies in the unknown space ", int(buffer.space));
}

void verifyLaunch(const PlanT &plan, const LaunchT &launch) {
  const KernelT &kernel = lookUp(plan.kernels, launch.kernel, "kernel");
  if (!kernel.threads || !launch.grid_x || !launch.grid_y || !launch.cluster ||
      launch.grid_x % launch.cluster)
    fail("kernel '", kernel.symbol, "' has the invalid grid of ", launch.grid_x, " x ",
         launch.grid_y, " blocks of ", kernel.threads, " threads in clusters of ", launch.cluster);
  if (launch.inputs > launch.arguments.size())
    fail("kernel '", kernel.symbol, "' has more inputs than arguments");
  for (uint32_t argument : launch.arguments)
    lookUp(plan.buffers, argument, "buffer");
}

void verifySteps(const PlanT &plan, const Steps &steps, unsigned depth) {
  if (depth > kMaxNesting)
    fail("loops and branches nest more than ", kMaxNesting, " deep");
  auto bytesOf = [&](uint32_t index) { return lookUp(plan.buffers, index, "buffer").bytes; };
  for (const auto &step : steps) {
    if (const LaunchT *launch = step->action.AsLaunch()) {
      verifyLaunch(plan, *launch);
    } else if (const CopyT *copy = step->action.AsCopy()) {
      if (bytesOf(copy->source) != bytesOf(copy->target))
        fail("a copy goes from ", bytesOf(copy->source), " to ", bytesOf(copy->target), " bytes");
    } else if (const WhileT *loop = step->action.AsWhile()) {
      if (bytesOf(loop->predicate) != 1)
        fail("a loop's predicate has ", bytesOf(loop->predicate), " bytes, expected 1");
      verifySteps(plan, loop->condition, depth + 1);
      verifySteps(plan, loop->body, depth + 1);
    } else if (const BranchT *branch = step->action.AsBranch()) {
      uint64_t bytes = bytesOf(branch->selector);
      size_t cases = branch->cases.size();
      if (bytes == 1 ? cases != 2 : bytes != 4 || cases == 0)
        fail("a branch has a selector of ", bytes, " bytes for ", cases, " cases");
      for (const auto &option : branch->cases)
        verifySteps(plan, option->steps, depth + 1);
    } else {
      fail("the plan has a step of the unknown kind ", int(step->action.type));
    }
  }
}

} // namespace

void verify(const PlanT &plan) {
  for (const auto *tensors : {&plan.parameters, &plan.results})
    for (const auto &tensor : *tensors)
      verifyTensor(*tensor);
  verifyAliases(plan);

  for (const auto &constant : plan.constants)
    if (constant->bytes && (constant->data.empty() || constant->bytes % constant->data.size()))
      fail("a constant of ", constant->bytes, " bytes cannot repeat ", constant->data.size());

  for (const auto &buffer : plan.buffers) {
    uint64_t capacity = getCapacity(plan, *buffer);
    if (buffer->offset > capacity || buffer->bytes > capacity - buffer->offset)
      fail("a buffer of ", buffer->bytes, " bytes at offset ", buffer->offset, " exceeds the ",
           capacity, " bytes of its ", EnumNameSpace(buffer->space));
  }

  // A plan that is only printed or simulated has no machine code.
  if (!plan.modules.empty())
    for (const auto &kernel : plan.kernels)
      lookUp(plan.modules, kernel->module_index, "module");

  for (const auto &assertion : plan.assertions) {
    const BufferT &predicate = lookUp(plan.buffers, assertion->predicate, "buffer");
    if (predicate.bytes != 1 || predicate.space != Space::Arena)
      fail("an assertion's predicate is not one byte of the arena");
  }
  verifySteps(plan, plan.steps, 0);
}

} // namespace hlogpu::runtime
