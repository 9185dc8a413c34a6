#ifndef HLOGPU_PIPELINES_PROGRESS_H
#define HLOGPU_PIPELINES_PROGRESS_H

#include "mlir/IR/Diagnostics.h"

#include <condition_variable>
#include <thread>

namespace hlogpu {

/// While it exists, and once that has lasted a second, keeps a line on standard error that says
/// what the context is compiling. Does nothing unless that is a terminal.
class Progress {
public:
  explicit Progress(mlir::MLIRContext &context);
  ~Progress();
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;

private:
  void show();
  void erase();

  mlir::MLIRContext &context;
  std::optional<mlir::ScopedDiagnosticHandler> eraser;
  std::mutex mutex;
  std::condition_variable wake;
  std::string stage = "reading";
  bool isShown = false, isDone = false;
  std::thread painter;
};

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_PROGRESS_H
