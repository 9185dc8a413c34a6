#include "HloGpu/Runtime/Cuda.h"

#include "MockCuda.h"
#include "TestPlan.h"

using namespace hlogpu::runtime;
using testing::ElementsAre;

namespace {

using Sizes = std::vector<int64_t>;

/// The mock's device memory is the host's.
struct alignas(kBufferAlignment) Floats : std::array<float, 8> {};

/// Plans with one parameter and one result of eight floats, which all views share.
struct LibrariesTest : testing::Test, TestPlan {
  void SetUp() override {
    counts = {};
    for (auto *list : {&plan.parameters, &plan.results})
      append(*list) = {.element_type = "f32", .dims = {8}, .bytes = sizeof(Floats)};
  }
  void TearDown() override {
    executable.reset();
    EXPECT_EQ(counts.liveObjects, 0);
  }

  static ViewT view(Sizes sizes, Sizes strides, int64_t offset = 0) {
    return {.element_type = "f32", .offset = offset, .sizes = sizes, .strides = strides};
  }

  template <typename RoutineT>
  CallT &call(RoutineT routine, const std::vector<ViewT> &views, uint64_t workspace = 16) {
    auto &added = appendStep<CallT>(plan.steps);
    added.routine.Set(std::move(routine));
    for (const ViewT &each : views) {
      append(added.views) = each;
      added.arguments.push_back(&each == &views.back() ? y : x);
    }
    added.arguments.push_back(buffer(Space::Arena, 0, 0, plan.arena_bytes = workspace));
    added.source = "model.hlo:3:1";
    return added;
  }

  void convolve(bool tf32, uint64_t workspace) {
    ViewT one = view({1, 1, 1, 1}, {1, 1, 1, 1}), later = view(one.sizes, one.strides, 4);
    call(ConvolutionT{.strides = {1, 1}, .padding = {0, 0}, .dilations = {1, 1}, .tf32 = tf32},
         {one, later, one}, workspace);
  }

  Floats &run(Floats &result) {
    if (!executable)
      executable = loadOnCuda(std::move(plan), 0);
    executable->run(std::array<void *, 1>{&in}, std::array<void *, 1>{&result});
    return result;
  }

  mock::Counts &counts = mock::getCounts();
  uint32_t x = buffer(Space::Parameter, 0, 0, 32), y = buffer(Space::Result, 0, 0, 32);
  Floats in = {{1, 2, 3, 4, 5, 6, 7, 8}}, out = {};
  ViewT rows = view({1, 2, 2}, {4, 2, 1}), columns = view({1, 2, 2}, {4, 1, 2}, 4);
  std::unique_ptr<Executable> executable;
};

TEST_F(LibrariesTest, MultipliesRowMajorByColumnMajor) {
  call(MatmulT{}, {rows, columns, rows});
  EXPECT_THAT(run(out), ElementsAre(17, 23, 39, 53, 0, 0, 0, 0));
}

TEST_F(LibrariesTest, BroadcastsAlongTheBatch) {
  ViewT both = view({2, 2, 2}, {4, 2, 1});
  call(MatmulT{}, {view({2, 2, 2}, {0, 1, 2}), both, both});
  EXPECT_THAT(run(out), ElementsAre(10, 14, 14, 20, 26, 30, 38, 44));
}

TEST_F(LibrariesTest, ScalesAndThenAddsABiasAndAMatrix) {
  call(MatmulT{.scale = 10}, {rows, columns, view({1, 2, 2}, {0, 0, 1}, 4), rows, rows});
  EXPECT_THAT(run(out), ElementsAre(176, 238, 398, 540, 0, 0, 0, 0));
}

TEST_F(LibrariesTest, PreparesEqualCallsOnceAndFollowsMovedBuffers) {
  call(MatmulT{}, {rows, columns, rows});
  call(MatmulT{}, {rows, columns, rows});
  run(out);
  run(out);
  EXPECT_EQ(counts.calls["cuStreamBeginCaptureToGraph"], 2);
  std::array<Floats, 9> others{};
  for (Floats &other : others)
    EXPECT_EQ(run(other), out);
  EXPECT_EQ(counts.calls["cublasLtMatmulAlgoGetHeuristic"], 1);
  EXPECT_EQ(counts.calls["cuGraphInstantiate"], 8);
}

TEST_F(LibrariesTest, KeepsTheCallsThatALoaderExpected) {
  CudaLoader loader(0);
  CallT &expected = call(MatmulT{}, {rows, columns, rows});
  loader.expect({{expected, 16}});
  loader.expect({{expected, 16}});
  executable = std::move(loader).load(std::move(plan));
  EXPECT_THAT(run(out), ElementsAre(17, 23, 39, 53, 0, 0, 0, 0));
  EXPECT_EQ(counts.calls["cublasLtMatmulAlgoGetHeuristic"], 1);
}

TEST_F(LibrariesTest, ReportsAnExpectedCallOnlyIfThePlanHasIt) {
  CallT refused = call(MatmulT{}, {view({1, 2, 2}, {8, 4, 2}), columns, rows});
  auto load = [&] {
    CudaLoader loader(0);
    loader.expect({{refused, 16}});
    std::move(loader).load(deserialize(serialize(plan)));
  };
  EXPECT_ERROR(load(), "contiguous rows");
  plan.steps.clear();
  EXPECT_NO_THROW(load());
}

TEST_F(LibrariesTest, StartsAKernelEarlyAfterACall) {
  plan.modules[0]->starts_early = true;
  call(MatmulT{}, {rows, columns, rows});
  copy(plan.steps, y, buffer(Space::Arena, 0, 16, 32));
  launch(plan.steps, "after the copy", {y});
  call(MatmulT{}, {rows, columns, rows}, 48);
  launch(plan.steps, "after the call", {y});
  run(out);
  EXPECT_EQ(counts.earlyStarts, 1);
}

TEST_F(LibrariesTest, RefusesDenseCallsWhoseSizesDisagree) {
  ViewT signal = view({1, 6}, {6, 1}), spectrum = view({1, 8}, {8, 1});
  CallT &transform = call(FftT{.kind = FftKind::FromReal, .lengths = {6}}, {signal, spectrum});
  EXPECT_NO_THROW(verify(plan));
  transform.routine.AsFft()->lengths = {7};
  EXPECT_ERROR(verify(plan), "sizes that fit its settings");

  plan.steps.clear();
  CallT &system = call(SolveT{.is_left = true}, {rows, rows, rows});
  EXPECT_NO_THROW(verify(plan));
  system.routine.AsSolve()->is_complex = true;
  EXPECT_ERROR(verify(plan), "sizes that fit its settings");

  plan.steps.clear();
  call(CholeskyT{}, std::vector(2, view({2, 2, 2}, {4, 2, 1})));
  EXPECT_ERROR(verify(plan), "no room for its status");
}

TEST_F(LibrariesTest, NamesTheRoutineThatIsDeclined) {
  for (auto &each : call(MatmulT{}, {rows, columns, rows}).views)
    each->element_type = "bf16";
  EXPECT_THAT([&] { run(out); }, testing::Throws<LibraryError>(testing::AllOf(
                                     testing::Field(&LibraryError::routine, "Matmul"),
                                     testing::Field(&LibraryError::place, "model.hlo:3:1"))));
}

TEST_F(LibrariesTest, TakesTheFirstEngineThatRepeatsItsResults) {
  convolve(/*tf32=*/true, 1024);
  run(out);
  EXPECT_EQ(counts.lastEngine, 1);
  EXPECT_THAT(counts.lastAddresses, ElementsAre(&in[0], &in[4], &out[0]));
}

TEST_F(LibrariesTest, KeepsF32OffTensorCores) {
  convolve(/*tf32=*/false, 1024);
  run(out);
  EXPECT_EQ(counts.lastEngine, 2);
}

TEST_F(LibrariesTest, StaysWithinTheWorkspace) {
  convolve(/*tf32=*/true, 15);
  EXPECT_ERROR(run(out), "cuDNN has no engine for this call");
}

TEST_F(LibrariesTest, RefusesViewsOutsideTheirBuffers) {
  CallT &only = call(MatmulT{}, {rows, columns, rows});
  only.views[1]->offset = 5;
  EXPECT_ERROR(verify(plan), "exceeds its 8 elements");
  only.views[1]->strides.pop_back();
  EXPECT_ERROR(verify(plan), "3 sizes and 2 strides");
  only.arguments.pop_back();
  EXPECT_ERROR(verify(plan), "3 views of 3 buffers");
}

} // namespace
