#include "HloGpu/Target/TargetInfo.h"
#include "HloGpu/Target/NearestTarget.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/MLIRContext.h"

#include <gmock/gmock.h>

using namespace hlogpu;

namespace {

struct TargetInfoTest : testing::Test {
  mlir::FailureOr<TargetInfo> get(llvm::StringRef name) {
    mlir::ScopedDiagnosticHandler handler(&context,
                                          [&](mlir::Diagnostic &found) { error = found.str(); });
    return TargetInfo::get(name, mlir::UnknownLoc::get(&context));
  }

  mlir::MLIRContext context;
  std::string error;
};

TEST_F(TargetInfoTest, WarpSizeFollowsTheChipNotTheVendor) {
  EXPECT_EQ(get("sm_90a")->warpSize, 32);
  EXPECT_EQ(get("gfx942")->warpSize, 64);
  EXPECT_EQ(get("gfx1100")->warpSize, 32);
}

TEST_F(TargetInfoTest, CpuBlocksHaveOneThread) {
  EXPECT_FALSE(get("aarch64-linux-gnu")->isGpu());
  EXPECT_EQ(get("host")->maxThreads, 1);
}

TEST_F(TargetInfoTest, UnknownNameListsTheChoices) {
  EXPECT_TRUE(mlir::failed(get("sm_10")));
  EXPECT_THAT(error, testing::ContainsRegex("unknown target 'sm_10'.*sm_90a.*gfx942"));
}

TEST(NearestTargetTest, UnlistedCardTakesAnOlderTarget) {
  EXPECT_EQ(findNearestTarget({"sm_90a"}), "sm_90a");
  EXPECT_EQ(findNearestTarget({"sm_88"}), "sm_87");
  EXPECT_EQ(findNearestTarget({"sm_107"}), "sm_103");
  EXPECT_EQ(findNearestTarget({"sm_130"}), "sm_121");
  EXPECT_EQ(findNearestTarget({"sm_61"}), "sm_61");
  EXPECT_EQ(findNearestTarget({"gfx1031"}), "gfx1031");
  EXPECT_EQ(findNearestTarget({"sm_90a", 132, 50 << 20}), "sm_90a");
  EXPECT_EQ(findNearestTarget({"sm_89", 58, 48 << 20}), "sm_89:sms=58:cache=48");
}

} // namespace
