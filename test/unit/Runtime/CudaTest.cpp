#include "HloGpu/Runtime/Cuda.h"

#include "MockCuda.h"
#include "TestPlan.h"

using namespace hlogpu::runtime;

namespace {

/// The mock's device memory is the host's.
struct alignas(kBufferAlignment) Cell {
  int32_t value = -1;
};

struct CudaTest : testing::Test, TestPlan {
  void SetUp() override { counts = {}; }
  void TearDown() override {
    executable.reset();
    EXPECT_EQ(counts.liveObjects, 0);
  }

  int32_t run(int32_t input, RunOptions options = {}) {
    if (!executable)
      executable = loadOnCuda(std::move(plan), 0);
    in->value = input;
    executable->run(std::array<void *, 1>{in}, std::array<void *, 1>{out}, options);
    return out->value;
  }

  mock::Counts &counts = mock::getCounts();
  uint32_t x = tensor(Space::Parameter), y = tensor(Space::Result);
  Cell cells[2], *in = &cells[0], *out = &cells[1];
  std::unique_ptr<Executable> executable;
};

TEST_F(CudaTest, LaunchesOneLongKernelDirectly) {
  uint32_t large = buffer(Space::Arena, 0, 0, plan.arena_bytes = 32 << 20);
  LaunchT &only = launch(plan.steps, "add", {x, x, y, large});
  only.grid_x = only.cluster = 4;
  EXPECT_EQ(run(21), 42);
  EXPECT_EQ(counts.lastCluster, 4);
  EXPECT_EQ(counts.calls["cuGraphLaunch"], 0);
  EXPECT_EQ(counts.calls["cuStreamSynchronize"], 0);
}

// The caller's kernel before it on the stream may be the one that writes the arguments.
TEST_F(CudaTest, DoesNotStartAFirstKernelEarlyIfItReadsEarly) {
  uint32_t large = buffer(Space::Arena, 0, 0, plan.arena_bytes = 32 << 20);
  LaunchT &only = launch(plan.steps, "add", {x, x, y, large});
  plan.modules[0]->starts_early = plan.kernels[only.kernel]->reads_early = true;
  EXPECT_EQ(run(21), 42);
  EXPECT_EQ(run(4), 8);
  EXPECT_EQ(counts.calls["cuGraphLaunch"], 0);
  EXPECT_EQ(counts.earlyStarts, 0);
}

TEST_F(CudaTest, StartsAFirstKernelEarlyIfItWaitsBeforeItReads) {
  uint32_t large = buffer(Space::Arena, 0, 0, plan.arena_bytes = 32 << 20);
  launch(plan.steps, "add", {x, x, y, large});
  plan.modules[0]->starts_early = true;
  EXPECT_EQ(run(21), 42);
  EXPECT_EQ(counts.earlyStarts, 1);
}

TEST_F(CudaTest, LaunchesOneShortKernelAsAGraph) {
  launch(plan.steps, "add", {x, x, y});
  EXPECT_EQ(run(21), 42);
  EXPECT_EQ(counts.calls["cuGraphLaunch"], 1);
}

TEST_F(CudaTest, RunsIndependentStepsSideBySide) {
  uint32_t a = scratch(), b = scratch();
  launch(plan.steps, "add", {x, x, a});
  copy(plan.steps, x, b);
  launch(plan.steps, "add", {a, b, y});
  // This one overwrites what the one before reads.
  LaunchT &last = launch(plan.steps, "increment", {a});
  last.grid_x = last.cluster = 2;
  EXPECT_EQ(run(5), 15);
  EXPECT_EQ(counts.lastRoots, 2);
  EXPECT_EQ(counts.lastCluster, 2);
}

TEST_F(CudaTest, KeepsEightGraphsAndThenUpdatesOnlyNodesWhoseBuffersMoved) {
  uint32_t a = scratch();
  launch(plan.steps, "add", {x, x, a});
  copy(plan.steps, a, y);
  std::array<Cell, 9> places;
  for (int turn = 0; turn < 16; ++turn) {
    out = &places[turn % 8];
    EXPECT_EQ(run(turn), 2 * turn);
  }
  EXPECT_EQ(counts.calls["cuGraphExecNodeSetParams"], 0);
  out = &places[8];
  EXPECT_EQ(run(3), 6);
  EXPECT_EQ(places[0].value, 16);
  EXPECT_EQ(counts.calls["cuGraphExecNodeSetParams"], 1);
  EXPECT_EQ(counts.calls["cuGraphInstantiate"], 8);
}

TEST_F(CudaTest, BuildsAGraphAnewIfTheDriverRefusesToUpdateIt) {
  counts.refusesUpdates = true;
  copy(plan.steps, x, y);
  std::array<Cell, 10> places;
  for (int turn = 0; turn < 10; ++turn) {
    out = &places[turn];
    EXPECT_EQ(run(turn), turn);
  }
  EXPECT_EQ(counts.calls["cuGraphInstantiate"], 10);
}

TEST_F(CudaTest, LoopsWithoutTheHost) {
  copy(plan.steps, x, y);
  auto &loop = appendStep<WhileT>(plan.steps);
  loop.predicate = scratch(1);
  launch(loop.condition, "is_below_five", {y, loop.predicate});
  launch(loop.body, "increment", {y});
  launch(plan.steps, "increment", {y});
  EXPECT_EQ(run(-3), 6);
  EXPECT_EQ(run(9), 10);
  EXPECT_EQ(counts.calls["cuStreamSynchronize"], 0);

  Profile profile;
  EXPECT_EQ(run(2, {.profile = &profile}), 6);
  EXPECT_EQ(profile[loop.body[0].get()].calls, 3U);
  EXPECT_EQ(profile[loop.body[0].get()].microseconds, 750);
}

TEST_F(CudaTest, UnrollsALoopWithAKnownCount) {
  uint32_t predicate = scratch(1);
  for (int trips : {0, 3, 1024, 2500}) {
    plan.steps.clear();
    copy(plan.steps, x, y);
    auto &loop = appendStep<WhileT>(plan.steps);
    loop.predicate = predicate;
    loop.trip_count = trips;
    launch(loop.condition, "is_below_five", {y, predicate});
    launch(loop.body, "increment", {y});
    launch(plan.steps, "add", {y, y, y});
    counts.calls.clear();
    executable = loadOnCuda(deserialize(serialize(plan)), 0);
    EXPECT_EQ(run(5 - trips), 10);
    // 2500 trips are 452 + 2 x 1024.
    EXPECT_EQ(counts.calls["is_below_five"], trips > 1024 ? 3 : 0);
  }
  Profile profile;
  EXPECT_ERROR(run(0, {.profile = &profile}), "a loop ran 5 times, but its plan says 2500");
}

TEST_F(CudaTest, DoesIndependentCopiesInOneLaunch) {
  uint32_t a = scratch(4), b = scratch(4), c = scratch(4);
  copy(plan.steps, x, a);
  copy(plan.steps, x, b);
  copy(plan.steps, a, c);
  launch(plan.steps, "add", {b, c, y});
  EXPECT_EQ(run(21), 42);
  EXPECT_EQ(counts.calls["copy_all"], 1);
}

TEST_F(CudaTest, TakesTheLastCaseForAnIndexOutOfRange) {
  copy(plan.steps, x, y);
  auto &branch = appendStep<BranchT>(plan.steps);
  branch.selector = x;
  append(branch.cases);
  launch(append(branch.cases).steps, "increment", {y});
  launch(append(branch.cases).steps, "add", {x, x, y});
  EXPECT_THAT((std::array{run(0), run(1), run(2), run(7), run(-1)}),
              testing::ElementsAre(0, 2, 4, 14, -2));
}

TEST_F(CudaTest, TakesTheFirstCaseForATruePredicate) {
  uint32_t predicate = scratch(1);
  launch(plan.steps, "is_below_five", {x, predicate});
  auto &branch = appendStep<BranchT>(plan.steps);
  branch.selector = predicate;
  launch(append(branch.cases).steps, "add", {x, x, y});
  copy(append(branch.cases).steps, x, y);
  EXPECT_EQ(run(4), 8);
  EXPECT_EQ(run(5), 5);
}

TEST_F(CudaTest, KeepsAnAliasedParameterThatIsPassedApart) {
  plan.results[0]->aliased_parameter = 0;
  launch(plan.steps, "increment", {y});
  launch(plan.steps, "add", {x, x, y});
  EXPECT_EQ(run(1), 4);
  EXPECT_EQ(in->value, 1);
  out = in;
  EXPECT_EQ(run(2), 6);
}

TEST_F(CudaTest, ReportsAFailedAssertion) {
  AssertionT &assertion = append(plan.assertions);
  assertion.predicate = scratch(1);
  assertion.message = "too large";
  launch(plan.steps, "is_below_five", {x, assertion.predicate});
  EXPECT_NO_THROW(run(4));
  EXPECT_ERROR(run(5), "too large");
}

TEST_F(CudaTest, RefusesCodeForAnotherGpu) {
  plan.target = "sm_80";
  plan.modules[0]->image.assign(plan.target.begin(), plan.target.end());
  EXPECT_ERROR(run(0), "compiled for sm_80, but the GPU is sm_90a");
}

TEST_F(CudaTest, ReportsMissingMemory) {
  plan.arena_bytes = 1 << 30;
  EXPECT_ERROR(run(0), "out of memory: 1073741824 bytes are needed on a GPU that has 67108864");
}

TEST_F(CudaTest, NamesTheDriverThatItNeeds) {
  counts.driverVersion = CUDA_VERSION < 13000 ? 12060 : 12080;
  EXPECT_TRUE(hasCudaDevice());
  EXPECT_ERROR(run(0), CUDA_VERSION < 13000
                           ? "supports CUDA 12.6, but this build of HloGpu needs CUDA 12.8; "
                             "install driver 570"
                           : "supports CUDA 12.8, but this build of HloGpu needs CUDA 13.0; "
                             "install driver 580");
  counts.driverVersion = CUDA_VERSION < 13000 ? 12080 : 13000;
  EXPECT_NO_THROW(getCudaDevice(0));
}

TEST_F(CudaTest, ReportsAMissingGpu) {
  EXPECT_ERROR(loadOnCuda(std::move(plan), 1), "no NVIDIA GPU has the number 1");
}

} // namespace
