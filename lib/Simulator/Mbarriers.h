// The mbarriers of one block, and the order that they put its threads in.
//
// Each thread counts its arrivals, and knows how many of every other's lie in its past. An arrival
// leaves that knowledge at the mbarrier, where those who pass take it up.

#ifndef HLOGPU_LIB_SIMULATOR_GATES_H
#define HLOGPU_LIB_SIMULATOR_GATES_H

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace hlogpu::sim {

class Mbarriers {
public:
  explicit Mbarriers(size_t threads = 0) : threads(threads) {}

  /// An mbarrier is named by its cell of shared memory. Arrivals are counted in lanes.
  void setUp(int64_t cell, int64_t lanes) {
    known.resize(threads, Arrivals(threads));
    mbarriers[cell] = {lanes, lanes, 0, Arrivals(threads), Arrivals(threads)};
  }
  bool has(int64_t cell) const { return mbarriers.contains(cell); }

  void arrive(int64_t cell, int32_t thread, int64_t lanes) {
    ++known[thread][thread];
    learn(mbarriers.at(cell).arriving, known[thread]);
    count(cell, lanes);
  }

  /// An arrival that brings no knowledge, as one from another block.
  void count(int64_t cell, int64_t lanes) {
    Mbarrier &mbarrier = mbarriers.at(cell);
    if ((mbarrier.missing -= lanes) > 0)
      return;
    mbarrier.missing += mbarrier.lanes;
    mbarrier.parity ^= 1;
    mbarrier.ended = mbarrier.arriving;
  }

  bool tryToPass(int64_t cell, int32_t thread, int64_t parity) {
    const Mbarrier &mbarrier = mbarriers.at(cell);
    if (mbarrier.parity == parity)
      return false;
    learn(known[thread], mbarrier.ended);
    return true;
  }

  /// How many arrivals of `other` the thread knows of.
  uint32_t countArrivals(int32_t thread, int32_t other) const {
    return known.empty() ? 0 : known[thread][other];
  }

private:
  /// A number for each thread.
  using Arrivals = std::vector<uint32_t>;

  struct Mbarrier {
    int64_t lanes, missing, parity;
    /// What is known at the end of the current round, and at that of the last.
    Arrivals arriving, ended;
  };

  static void learn(Arrivals &own, const Arrivals &other) {
    std::ranges::transform(own, other, own.begin(), std::ranges::max);
  }

  size_t threads;
  std::vector<Arrivals> known;
  std::map<int64_t, Mbarrier> mbarriers;
};

} // namespace hlogpu::sim

#endif // HLOGPU_LIB_SIMULATOR_GATES_H
