#ifndef HLOGPU_LIB_SIMULATOR_GRID_H
#define HLOGPU_LIB_SIMULATOR_GRID_H

#include "HloGpu/Simulator/Machine.h"

namespace hlogpu::sim {

/// One launch.
struct Grid {
  const runtime::KernelT &kernel;
  const runtime::LaunchT &launch;
  const KernelInfo &info;
  runtime::HostKernel code;
  std::vector<void *> arguments;
  int64_t warpSize;
};

/// Runs the grid's clusters, the last first, and throws at the first fault.
void simulate(const Grid &grid);

} // namespace hlogpu::sim

#endif // HLOGPU_LIB_SIMULATOR_GRID_H
