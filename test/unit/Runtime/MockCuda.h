// A stand-in for NVIDIA's driver that runs on the host. It refuses calls that break the rules in
// cuda.h, and runs a graph's nodes in an order that only their edges constrain.
//
// It knows the kernels `add(a, b, sum)`, `increment(x)` and `is_below_five(x, predicate)`, on one
// int32_t each, and the runtime's `set_condition`. Any other kernel does nothing. It is an sm_90
// with 64 MiB, and takes a module unless that mentions sm_80.

#ifndef HLOGPU_TEST_UNIT_RUNTIME_MOCKCUDA_H
#define HLOGPU_TEST_UNIT_RUNTIME_MOCKCUDA_H

#include <map>
#include <string>

namespace mock {

struct Counts {
  /// By the name in the driver's documentation; and the runs of `is_below_five`.
  std::map<std::string, int> calls;
  /// Allocations, modules, events, graphs and contexts that have not been released.
  int liveObjects = 0;
  int lastCluster = 1;
  /// The nodes of the last launched graph that wait for none.
  int lastRoots = 0;
};

Counts &getCounts();

} // namespace mock

#endif // HLOGPU_TEST_UNIT_RUNTIME_MOCKCUDA_H
