// Fourier transforms by FFTW, and factorisations by LAPACK.

#include "HostCalls.h"

#include "Workers.h"

#include "HloGpu/Runtime/Fork.h"
#include "HloGpu/Runtime/Tensor.h"

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <mutex>

namespace hlogpu::runtime {
namespace {

std::byte *advance(void *start, uint64_t bytes) { return static_cast<std::byte *>(start) + bytes; }

/// FFTW has a library for each precision.
template <typename Function>
Function *findInFftw(const CallT &call, const std::string &name) {
  bool isDouble = call.views[0]->element_type == "f64";
  return findFunction<Function>({isDouble ? "libfftw3.so.3" : "libfftw3f.so.3"},
                                (isDouble ? "fftw_" : "fftwf_") + name);
}

/// FFTW's planner is not thread-safe.
std::mutex planning;

/// A plan for `rows` transforms. It only estimates, so it reads nothing and is the same every time.
std::shared_ptr<void> planTransforms(const FftT &fft, const CallT &call, int rows) {
  auto *destroy = findInFftw<void(void *)>(call, "destroy_plan");
  std::vector<int> lengths(fft.lengths.begin(), fft.lengths.end());
  int inputs = int(call.views[0]->sizes[1]) / (fft.kind == FftKind::FromReal ? 1 : 2);
  int outputs = int(call.views[1]->sizes[1]) / (fft.kind == FftKind::ToReal ? 1 : 2);
  // The planner takes from these only that the arrays are aligned, and that they differ.
  alignas(kBufferAlignment) static std::array<std::byte, 2 * kBufferAlignment> sample;
  constexpr unsigned kEstimate = 1 << 6;
  auto make = [&](const char *name, auto... last) {
    using Planner = void *(int, int *, int, void *, int *, int, int, void *, int *, int, int,
                           decltype(last)...);
    auto *planner = findInFftw<Planner>(call, name);
    ForkDelay delay;
    std::scoped_lock lock(planning);
    return planner(int(lengths.size()), lengths.data(), rows, sample.data(), nullptr, 1, inputs,
                   &sample[kBufferAlignment], nullptr, 1, outputs, last...);
  };
  void *plan = fft.kind == FftKind::FromReal ? make("plan_many_dft_r2c", kEstimate)
               : fft.kind == FftKind::ToReal
                   ? make("plan_many_dft_c2r", kEstimate)
                   : make("plan_many_dft", fft.kind == FftKind::Forward ? -1 : 1, kEstimate);
  if (!plan)
    fail("FFTW has no plan for this transform");
  return {plan, [destroy](void *plan) {
            ForkDelay delay;
            std::scoped_lock lock(planning);
            destroy(plan);
          }};
}

HostCall prepareTransform(const FftT &fft, const CallT &call, uint64_t workspaceBytes,
                          int64_t cores) {
  const ViewT &input = *call.views[0], &output = *call.views[1];
  const char *kind = fft.kind == FftKind::FromReal ? "_r2c"
                     : fft.kind == FftKind::ToReal ? "_c2r"
                                                   : "";
  auto *execute = findInFftw<void(void *, void *, void *)>(call, concat("execute_dft", kind));
  // Every fourth row is aligned, whatever its length.
  int64_t batch = input.sizes[0], each = (batch + 4 * cores - 1) / (4 * cores) * 4,
          parts = (batch + each - 1) / each;
  std::shared_ptr<void> last = planTransforms(fft, call, int(batch - (parts - 1) * each));
  std::shared_ptr<void> full = parts > 1 ? planTransforms(fft, call, int(each)) : last;
  uint64_t copied = fft.kind == FftKind::ToReal && !fft.overwrites_input ? getDenseBytes(input) : 0;
  if (copied > workspaceBytes)
    fail("the call needs ", copied, " bytes of workspace, but has ", workspaceBytes);
  uint64_t inputBytes = getDenseBytes(input) / batch * each,
           outputBytes = getDenseBytes(output) / batch * each;
  return [=](std::span<void *const> arguments) {
    void *source = copied ? std::memcpy(arguments[2], arguments[0], copied) : arguments[0];
    runOnAllCores(cores, parts, [&](int64_t part, int64_t end) {
      for (; part < end; ++part)
        execute((part + 1 < parts ? full : last).get(), advance(source, part * inputBytes),
                advance(arguments[1], part * outputBytes));
    });
  };
}

/// LAPACK works in place on column-major matrices, so it gets a copy, and sees its transposition.
/// Each of its strings has its length as a last argument.
template <typename Function>
Function *findRoutine(const ViewT &view, bool isComplex, const char *name) {
  char letter = "sdcz"[(view.element_type == "f64") + 2 * isComplex];
  return findFunction<Function>({"liblapack.so.3"}, concat(letter, name, "_"));
}

HostCall prepareCholesky(const CholeskyT &cholesky, const ViewT &view) {
  auto *factor = findRoutine<void(const char *, const int *, void *, const int *, void *, size_t)>(
      view, cholesky.is_complex, "potrf");
  return [factor, &view](std::span<void *const> arguments) {
    int n = int(view.sizes[1]);
    uint64_t bytes = getDenseBytes(view), batch = view.sizes[0];
    std::memcpy(arguments[1], arguments[0], bytes);
    for (uint64_t i = 0; i < batch; ++i)
      factor("L", &n, advance(arguments[1], bytes / batch * i), &n,
             advance(arguments[1], bytes + i * sizeof(int)), 1);
  };
}

HostCall prepareSolve(const SolveT &solve, const ViewT &left, const ViewT &right) {
  using Text = const char *;
  using Number = const int *;
  auto *substitute =
      findRoutine<void(Text, Text, Text, Text, Number, Number, const void *, void *, Number, void *,
                       Number, size_t, size_t, size_t, size_t)>(left, solve.is_complex, "trsm");
  return [substitute, &solve, &left, &right](std::span<void *const> arguments) {
    constexpr std::array kSingleOne{1.0F, 0.0F};
    constexpr std::array kDoubleOne{1.0, 0.0};
    const void *one =
        left.element_type == "f64" ? static_cast<const void *>(&kDoubleOne) : &kSingleOne;
    int n = int(left.sizes[1]), columns = int(right.sizes[1]),
        rows = int(right.sizes[2]) / (1 + solve.is_complex);
    uint64_t batch = left.sizes[0];
    if (arguments[2] != arguments[1])
      std::memcpy(arguments[2], arguments[1], getDenseBytes(right));
    for (uint64_t i = 0; i < batch; ++i)
      substitute(solve.is_left ? "R" : "L", solve.is_lower ? "U" : "L",
                 std::array{"N", "T", "C"}[size_t(solve.flip)], solve.has_unit_diagonal ? "U" : "N",
                 &rows, &columns, one, advance(arguments[0], getDenseBytes(left) / batch * i), &n,
                 advance(arguments[2], getDenseBytes(right) / batch * i), &rows, 1, 1, 1, 1);
  };
}

} // namespace

void *findSymbol(std::initializer_list<const char *> libraries, const std::string &name) {
  ForkDelay delay;
  for (const char *library : libraries)
    if (void *handle = dlopen(library, RTLD_NOW))
      if (void *address = dlsym(handle, name.c_str()))
        return address;
  fail("a library cannot be loaded (", dlerror(), ")");
}

HostCall prepareHostCall(const CallT &call, uint64_t workspaceBytes, int64_t cores) try {
  if (const FftT *fft = call.routine.AsFft())
    return prepareTransform(*fft, call, workspaceBytes, cores);
  if (const CholeskyT *cholesky = call.routine.AsCholesky())
    return prepareCholesky(*cholesky, *call.views[0]);
  if (const SolveT *solve = call.routine.AsSolve())
    return prepareSolve(*solve, *call.views[0], *call.views[1]);
  return prepareHostProduct(call, cores);
} catch (const Error &error) {
  throw LibraryError(error.what(), call.source, EnumNameRoutine(call.routine.type));
}

} // namespace hlogpu::runtime
