#ifndef HLOGPU_TARGET_TARGETPASS_H
#define HLOGPU_TARGET_TARGETPASS_H

#include "HloGpu/Target/TargetInfo.h"

#include "mlir/Pass/Pass.h"

namespace hlogpu {

/// For a generated pass base with a `TargetOption`: looks the target up, and fails if there is
/// none.
template <typename Generated>
class TargetPass : public Generated {
public:
  using Generated::Generated;

protected:
  virtual void runFor(const TargetInfo &info) = 0;

private:
  void runOnOperation() final {
    mlir::FailureOr<TargetInfo> info =
        TargetInfo::get(this->target, this->getOperation()->getLoc());
    if (failed(info))
      return this->signalPassFailure();
    runFor(*info);
  }
};

} // namespace hlogpu

#endif // HLOGPU_TARGET_TARGETPASS_H
