#ifndef HLOGPU_PYTHON_PROGRAM_H
#define HLOGPU_PYTHON_PROGRAM_H

#include "HloGpu/Runtime/Executable.h"

#include <map>

namespace hlogpu::python {

/// An `exe` file, which is loaded on each device when it first runs there. Thread-safe.
class Program : public std::enable_shared_from_this<Program> {
public:
  /// Throws if the file is damaged.
  explicit Program(std::string file);

  /// Code for a CPU ignores `gpu`.
  runtime::Executable &load(int gpu);
  bool isForAmd() const { return plan.target.starts_with("gfx"); }
  bool isForGpu() const { return isForAmd() || plan.target.starts_with("sm_"); }

  /// Makes `find` know the program by its `id` for as long as it lives. Returns the program that
  /// `find` gives, which is an equal one if that came first.
  static std::shared_ptr<Program> publish(const std::shared_ptr<Program> &program);
  static std::shared_ptr<Program> find(int64_t id);

  const std::string file;
  /// Follows from the file alone, so it stays valid in what XLA caches between processes.
  const int64_t id;
  /// Without its code and constants.
  const runtime::PlanT plan;

private:
  runtime::PerProcess<std::mutex> loading;
  std::map<int, std::unique_ptr<runtime::Executable>> loaded;
};

/// The message, after its place if it has one.
inline std::string describe(const runtime::Error &error) {
  return runtime::concat(error.place, error.place.empty() ? "" : ": ", error.what());
}

} // namespace hlogpu::python

#endif // HLOGPU_PYTHON_PROGRAM_H
