#include "HloGpu/Pipelines/Progress.h"

#include "HloGpu/Target/CodeGen.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace hlogpu;
using namespace std::chrono_literals;

Progress::Progress(MLIRContext &context) : context(context) {
  if (!llvm::errs().is_displayed() || context.hasActionHandler())
    return;
  context.registerActionHandler([this](function_ref<void()> work, const tracing::Action &action) {
    const auto *pass = dyn_cast<PassExecutionAction>(&action);
    if (pass && !pass->getPass().getArgument().empty()) {
      std::scoped_lock lock(mutex);
      stage = pass->getPass().getArgument();
    } else if (const auto *piece = dyn_cast<CodeGenAction>(&action)) {
      std::scoped_lock lock(mutex);
      stage = llvm::formatv("machine code, part {0} of {1}", piece->index + 1, piece->count);
    }
    work();
  });
  eraser.emplace(&context, [this](Diagnostic &) { return erase(), failure(); });
  painter = std::thread(&Progress::show, this);
}

Progress::~Progress() {
  if (!painter.joinable())
    return;
  {
    std::scoped_lock lock(mutex);
    isDone = true;
  }
  wake.notify_one();
  painter.join();
  erase();
  context.registerActionHandler(nullptr);
}

void Progress::show() {
  auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex);
  for (auto pause = 1000ms; !wake.wait_for(lock, pause, [&] { return isDone; }); pause = 200ms) {
    llvm::errs() << llvm::formatv("\r\x1b[Kcompiling for {0} s: {1}",
                                  (std::chrono::steady_clock::now() - start) / 1s, stage)
                        .str();
    isShown = true;
  }
}

void Progress::erase() {
  std::scoped_lock lock(mutex);
  if (std::exchange(isShown, false))
    llvm::errs() << "\r\x1b[K";
}
