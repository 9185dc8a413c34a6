#ifndef HLOGPU_TEST_UNIT_RUNTIME_TESTPLAN_H
#define HLOGPU_TEST_UNIT_RUNTIME_TESTPLAN_H

#include "HloGpu/Runtime/Plan.h"

#include <gmock/gmock.h>

#define EXPECT_ERROR(statement, text)                                                              \
  EXPECT_THAT([&] { statement; },                                                                  \
              testing::ThrowsMessage<hlogpu::runtime::Error>(testing::HasSubstr(text)))

namespace hlogpu::runtime {

/// Plans on scalars of type s32. Each method that adds a buffer returns its index.
struct TestPlan {
  TestPlan() {
    plan.target = "sm_90a";
    append(plan.modules).format = CodeFormat::Cubin;
  }

  uint32_t buffer(Space space, size_t index, uint64_t offset, uint64_t bytes) {
    BufferT &added = append(plan.buffers);
    added.space = space;
    added.index = index;
    added.offset = offset;
    added.bytes = bytes;
    return plan.buffers.size() - 1;
  }

  uint32_t tensor(Space space) {
    auto &list = space == Space::Parameter ? plan.parameters : plan.results;
    append(list).element_type = "s32";
    list.back()->bytes = 4;
    return buffer(space, list.size() - 1, 0, 4);
  }

  uint32_t scratch(uint64_t bytes = 4) {
    plan.arena_bytes += kBufferAlignment;
    return buffer(Space::Arena, 0, plan.arena_bytes - kBufferAlignment, bytes);
  }

  /// The kernel writes its last argument.
  LaunchT &launch(Steps &steps, std::string symbol, std::vector<uint32_t> arguments) {
    auto &added = appendStep<LaunchT>(steps);
    added.kernel = plan.kernels.size();
    added.inputs = arguments.size() - 1;
    added.arguments = std::move(arguments);
    append(plan.kernels).symbol = std::move(symbol);
    return added;
  }

  static void copy(Steps &steps, uint32_t source, uint32_t target) {
    auto &added = appendStep<CopyT>(steps);
    added.source = source;
    added.target = target;
  }

  PlanT plan;
};

} // namespace hlogpu::runtime

#endif // HLOGPU_TEST_UNIT_RUNTIME_TESTPLAN_H
