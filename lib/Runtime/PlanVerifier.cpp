// What the rest of the runtime takes for granted about a plan.

#include "HloGpu/Runtime/Plan.h"
#include "HloGpu/Runtime/Tensor.h"

#include <algorithm>
#include <cmath>
#include <numeric>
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
      launch.grid_x % launch.cluster ||
      (launch.cooperative && (launch.cluster > 1 || launch.grid_y > 1)))
    fail("kernel '", kernel.symbol, "' has the invalid grid of ", launch.grid_x, " x ",
         launch.grid_y, " blocks of ", kernel.threads, " threads in clusters of ", launch.cluster);
  if (launch.inputs > launch.arguments.size())
    fail("kernel '", kernel.symbol, "' has more inputs than arguments");
  for (uint32_t argument : launch.arguments)
    lookUp(plan.buffers, argument, "buffer");
}

void verifyView(const ViewT &view, size_t rank, uint64_t bytes) {
  if (view.sizes.size() != rank || view.strides.size() != rank)
    fail("a library call has a view with ", view.sizes.size(), " sizes and ", view.strides.size(),
         " strides, expected ", rank, " of each");
  int64_t elements = int64_t(bytes / std::max(1U, ElementType::get(view.element_type).bits / 8));
  __int128 last = view.offset;
  bool isValid = last >= 0;
  for (size_t i = 0; i < rank && isValid; ++i) {
    isValid = view.sizes[i] > 0 && view.sizes[i] <= INT32_MAX && view.strides[i] >= 0;
    last += (__int128(view.sizes[i]) - 1) * view.strides[i];
  }
  if (!isValid || last >= elements)
    fail("a library call has a view that is empty or exceeds its ", elements, " elements");
}

/// These routines find their arrays by their own sizes, so the views must agree with those.
void verifyDenseCall(const PlanT &plan, const CallT &call) {
  using Sizes = std::vector<int64_t>;
  const ViewT &first = *call.views.front(), &result = *call.views.back();
  int64_t batch = first.sizes[0], n = first.sizes[1];
  std::vector<Sizes> expected;
  bool isKnown = first.element_type == "f32" || first.element_type == "f64";
  if (const FftT *fft = call.routine.AsFft()) {
    // In floating point, lengths that are far too large cannot wrap around.
    double points = 1, last = 1;
    for (int64_t length : fft->lengths)
      points *= last = double(std::max<int64_t>(1, length));
    auto row = [&](double numbers) { return Sizes{batch, int64_t(std::min(numbers, 0x1p62))}; };
    Sizes half = row(2 * points / last * (std::floor(last / 2) + 1));
    expected = fft->kind == FftKind::FromReal ? std::vector{row(points), half}
               : fft->kind == FftKind::ToReal ? std::vector{half, row(points)}
                                              : std::vector(2, row(2 * points));
    isKnown &= fft->kind <= FftKind::MAX && !fft->lengths.empty();
  } else if (const SolveT *solve = call.routine.AsSolve()) {
    int64_t parts = 1 + solve->is_complex;
    Sizes unknown{batch, solve->is_left ? n : result.sizes[1],
                  parts * (solve->is_left ? result.sizes[2] / parts : n)};
    expected = {{batch, n, parts * n}, unknown, unknown};
    isKnown &= solve->flip <= Flip::MAX;
  } else {
    expected.assign(2, {batch, n, (1 + call.routine.AsCholesky()->is_complex) * n});
    if (plan.buffers[call.arguments[1]]->bytes < getDenseBytes(result) + sizeof(int32_t) * batch)
      fail("a Cholesky factor has no room for its status");
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const ViewT &view = *call.views[i];
    Sizes strides(view.sizes.size());
    std::exclusive_scan(view.sizes.rbegin(), view.sizes.rend(), strides.rbegin(), uint64_t{1},
                        std::multiplies<uint64_t>());
    if (!isKnown || view.sizes != expected[i] || view.strides != strides || view.offset ||
        view.element_type != first.element_type)
      fail("a call of ", EnumNameRoutine(call.routine.type),
           " needs dense arrays of f32 or f64, with sizes that fit its settings");
  }
}

/// A library checks the rest, but never sees the views of what is added to a product.
void verifyCall(const PlanT &plan, const CallT &call) {
  size_t rank = 0, fewest = 3, most = 3;
  bool isDense = call.routine.AsFft() || call.routine.AsCholesky() || call.routine.AsSolve();
  if (call.routine.AsMatmul()) {
    rank = 3, most = 5;
  } else if (const AttentionT *attention = call.routine.AsAttention()) {
    rank = 4, fewest = (attention->is_gradient ? 6 : 3) + countResults(call),
    most = 6 + countResults(call);
  } else if (const ConvolutionT *convolution = call.routine.AsConvolution()) {
    rank = convolution->strides.size() + 2;
    if (convolution->padding.size() + 2 != rank || convolution->dilations.size() + 2 != rank ||
        convolution->unknown > Unknown::MAX)
      fail("a convolution needs one unknown, and as many strides as paddings and dilations");
  } else if (isDense) {
    rank = call.routine.AsFft() ? 2 : 3;
    fewest = most = call.routine.AsSolve() ? 3 : 2;
  } else {
    fail("the plan calls the unknown routine ", int(call.routine.type));
  }
  size_t views = call.views.size();
  if (views < fewest || views > most || call.arguments.size() != views + 1)
    fail("a call of ", EnumNameRoutine(call.routine.type), " has ", views, " views of ",
         call.arguments.size(), " buffers, expected ", fewest, " to ", most, " and a workspace");
  lookUp(plan.buffers, call.arguments.back(), "buffer");
  for (size_t i = 0; i < views; ++i)
    verifyView(*call.views[i], rank, lookUp(plan.buffers, call.arguments[i], "buffer").bytes);
  if (isDense)
    verifyDenseCall(plan, call);

  const ViewT &result = *call.views.back();
  for (size_t i = 2; call.routine.AsMatmul() && i < views; ++i) {
    const ViewT &term = *call.views[i];
    bool isBias = i + 1 < views && term.strides == std::vector<int64_t>{0, 0, 1};
    bool isRowMajor = term.strides[2] == 1 && term.strides[1] >= term.sizes[2];
    if (term.element_type != result.element_type || term.sizes != result.sizes ||
        !(isBias || (isRowMajor && term.strides == result.strides)))
      fail("a product's result must be row-major, and what is added to it a row or just like it");
  }
}

void verifyCustomCall(const PlanT &plan, const CustomCallT &call) {
  if (call.tensors.size() != call.arguments.size() || call.inputs > call.arguments.size())
    fail("the call of '", call.target, "' has ", call.tensors.size(), " tensors and ", call.inputs,
         " inputs among ", call.arguments.size(), " buffers");
  for (size_t i = 0; i < call.tensors.size(); ++i) {
    verifyTensor(*call.tensors[i]);
    if (call.tensors[i]->bytes != lookUp(plan.buffers, call.arguments[i], "buffer").bytes)
      fail("the call of '", call.target, "' has a buffer that is no ", toString(*call.tensors[i]));
  }
}

void verifySteps(const PlanT &plan, const Steps &steps, unsigned depth) {
  if (depth > kMaxNesting)
    fail("loops and branches nest more than ", kMaxNesting, " deep");
  auto bytesOf = [&](uint32_t index) { return lookUp(plan.buffers, index, "buffer").bytes; };
  for (const auto &step : steps) {
    if (const LaunchT *launch = step->action.AsLaunch()) {
      verifyLaunch(plan, *launch);
    } else if (const CallT *call = step->action.AsCall()) {
      verifyCall(plan, *call);
    } else if (const CustomCallT *custom = step->action.AsCustomCall()) {
      verifyCustomCall(plan, *custom);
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

  if (plan.run_count >= 0 &&
      lookUp(plan.constants, plan.run_count, "constant").bytes != sizeof(uint64_t))
    fail("the count of runs is not a constant of 8 bytes");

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
