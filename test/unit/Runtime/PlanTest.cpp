#include "HloGpu/Runtime/Dependences.h"

#include "TestPlan.h"

using namespace hlogpu::runtime;
using testing::ElementsAre;
using testing::IsEmpty;

namespace {

struct PlanTest : testing::Test, TestPlan {
  uint32_t x = tensor(Space::Parameter), y = tensor(Space::Result);
  LaunchT &first = launch(plan.steps, "add", {x, x, y});
};

TEST_F(PlanTest, ReadsBackWhatItWrote) {
  plan.modules[0]->image = {1, 2, 3};
  PlanT read = deserialize(serialize(plan));
  EXPECT_EQ(toJson(read), toJson(plan));
  EXPECT_THAT(read.modules[0]->image, ElementsAre(1, 2, 3));
}

TEST_F(PlanTest, NoticesEveryDamagedByteAndEveryCut) {
  std::string file = serialize(plan);
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] ^= 4;
    EXPECT_THROW(deserialize(damaged), Error) << i;
    EXPECT_THROW(deserialize(file.substr(0, i)), Error) << i;
  }
}

TEST_F(PlanTest, RefusesANewerFormat) {
  std::string file = serialize(plan);
  file[8] = 9;
  EXPECT_ERROR(deserialize(file), "format version 9, expected at most 4");
}

TEST_F(PlanTest, RefusesABufferOutsideItsSpace) {
  plan.buffers[y]->offset = UINT64_MAX;
  EXPECT_ERROR(deserialize(serialize(plan)), "exceeds the 4 bytes of its Result");
}

TEST_F(PlanTest, RefusesAMissingBuffer) {
  first.arguments[0] = 7;
  EXPECT_ERROR(verify(plan), "uses buffer 7 but has only 2");
}

TEST_F(PlanTest, RefusesSizesThatOverflow) {
  plan.parameters[0]->dims = {1LL << 40, 1LL << 40};
  EXPECT_ERROR(verify(plan), "more than 2^56 elements");
}

TEST_F(PlanTest, NestsUpToItsLimit) {
  uint32_t predicate = scratch(1);
  Steps *steps = &plan.steps;
  auto nest = [&] {
    auto &branch = appendStep<BranchT>(*steps);
    branch.selector = predicate;
    append(branch.cases);
    steps = &append(branch.cases).steps;
  };
  for (unsigned depth = 0; depth < kMaxNesting; ++depth)
    nest();
  copy(*steps, x, y);
  EXPECT_NO_THROW(deserialize(serialize(plan)));
  nest();
  EXPECT_ERROR(verify(plan), "nest more than 64 deep");
}

TEST_F(PlanTest, FindsDependencesOnOverlappingRanges) {
  plan.arena_bytes = 64;
  uint32_t low = buffer(Space::Arena, 0, 0, 32), high = buffer(Space::Arena, 0, 32, 32);
  uint32_t middle = buffer(Space::Arena, 0, 16, 32), top = buffer(Space::Arena, 0, 48, 16);
  launch(plan.steps, "1", {x, low});
  launch(plan.steps, "2", {x, high});
  launch(plan.steps, "3", {middle, y});
  launch(plan.steps, "4", {top});
  launch(plan.steps, "5", {low});
  EXPECT_THAT(findDependences(plan, formBatches(plan, plan.steps)),
              ElementsAre(IsEmpty(), IsEmpty(), IsEmpty(), ElementsAre(0, 1, 2), ElementsAre(2),
                          ElementsAre(1, 3)));
}

TEST_F(PlanTest, BatchesCopiesThatDoNotMeet) {
  plan.steps.clear();
  plan.arena_bytes = 1024;
  auto at = [&](uint64_t offset, uint64_t bytes = 16) {
    return buffer(Space::Arena, 0, offset, bytes);
  };
  copy(plan.steps, at(0), at(16));
  copy(plan.steps, at(16), at(32));
  copy(plan.steps, at(48), at(0));
  copy(plan.steps, at(64), at(80));
  copy(plan.steps, at(64), at(96));
  copy(plan.steps, at(256, 256), at(512, 256));
  auto step = [&](size_t number) { return plan.steps[number].get(); };
  EXPECT_THAT(formBatches(plan, plan.steps, /*mostCopies=*/2, /*mostBytes=*/16),
              ElementsAre(ElementsAre(step(0), step(3)), ElementsAre(step(1), step(2)),
                          ElementsAre(step(4)), ElementsAre(step(5))));
}

TEST_F(PlanTest, DropsImpliedDependencesAndLimitsTheLanes) {
  // A residual block, and then two steps on their own.
  Dependences needed = {{}, {0}, {0}, {0, 1, 2}, {}, {}};
  EXPECT_EQ(assignLanes(needed, 4), (Dependences{{}, {0}, {0}, {1, 2}, {}, {}}));
  EXPECT_EQ(assignLanes(needed, 2), (Dependences{{}, {0}, {0}, {1, 2}, {1}, {3}}));
  EXPECT_EQ(assignLanes(needed, 1), (Dependences{{}, {0}, {1}, {2}, {3}, {4}}));
}

} // namespace
