// Runs the threads of instrumented kernels, one at a time, and checks what they do.
//
// Time passes only at barriers. Two accesses to one cell of shared memory race if they happen at
// the same time, whichever came first here, so one order of the threads reveals every race.
// Only an mbarrier can order two accesses within one time.
//
// Blocks start in the order that is worst for those that wait: the last first. One runs until it
// has ended or all its threads wait, and only then does the next start, while there is room.

#include "Grid.h"

#include "Mbarriers.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <list>

using namespace hlogpu::runtime;

namespace hlogpu::sim {
namespace {

namespace context = boost::context;

constexpr int64_t kValidShuffle = int64_t(1) << 32;

/// Boost's own are compiled for executables. Their thread-local storage can keep a library, such as
/// the Python extension, from being loaded.
struct StackTraits {
  static size_t page_size() { return sysconf(_SC_PAGESIZE); }
};

/// Mapping a stack with a guard page takes longer than most threads run, so launches share them.
class RecycledStack {
public:
  static context::stack_context allocate() {
    if (idle.stacks.empty())
      return idle.source.allocate();
    context::stack_context stack = idle.stacks.back();
    idle.stacks.pop_back();
    return stack;
  }
  static void deallocate(context::stack_context &stack) { idle.stacks.push_back(stack); }

private:
  struct Idle {
    ~Idle() {
      for (context::stack_context &stack : stacks)
        source.deallocate(stack);
    }
    context::basic_protected_fixedsize_stack<StackTraits> source{2 << 20};
    std::vector<context::stack_context> stacks;
  };
  static thread_local Idle idle;
};

thread_local RecycledStack::Idle RecycledStack::idle;

enum class State : uint8_t { Ready, AtShuffle, AtBarrier, AtClusterBarrier, AtAwait, Exited };

struct Block;

struct Thread {
  Block *block = nullptr;
  int32_t id = 0;
  State state = State::Ready;
  /// Where it waits; -1 once it has exited.
  int64_t site = -1;
  /// What it brings to a shuffle or a counter, and takes from it.
  int64_t offered = 0, offset = 0, received = 0;
  context::fiber fiber, scheduler;
};

/// The latest access of one kind to a cell.
struct Touch {
  uint64_t time = 0;
  const Thread *thread = nullptr;
  int32_t site = 0;
  /// Those of the thread at mbarriers, until then.
  uint32_t arrivals = 0;
};

/// One element of shared memory. Two readers suffice: a writer differs from one of them.
struct Cell {
  Touch write, atomic, otherAtomic, read, otherRead, remoteRead;
};

struct Block {
  int64_t number = 0;
  uint64_t time = 0;
  std::byte *shared = nullptr;
  std::vector<void *> arguments;
  std::vector<Cell> cells;
  std::span<Thread> threads;
  Touch remoteRead;
  Mbarriers mbarriers;
};

/// The room for one cluster.
class Machine {
public:
  Machine(const Grid &grid, int64_t width);
  void start(int64_t firstBlock);
  /// Runs until all threads have exited or wait for counters. Returns whether any has moved.
  bool advance();
  bool isIdle() const { return !isRunning; }
  [[noreturn]] void reportDeadlock(bool isFull) const;
  /// Destroying a fiber that has not ended would unwind it by an exception, which is slow.
  void endFibers();
  int64_t answer(int64_t site, int64_t first, int64_t second, int64_t third);

private:
  /// `size` is that of a buffer whose type does not tell.
  void checkAccess(int64_t site, int64_t first, int64_t size = 0);
  int64_t loadFromCluster(int64_t site, int64_t index, int64_t rank);
  void useGate(int64_t site, int64_t index, int64_t argument);
  void arriveElsewhere(int64_t site, int64_t index);
  void waitAt(State state, int64_t site);
  /// These return false while a thread waits for a counter.
  bool runBlock(Block &block);
  bool runWarp(std::span<Thread> warp);
  void release(Block &block);
  void resume(Thread &thread);
  void play(Thread &thread);
  void callKernel(const Thread &thread) const;
  void exchange(std::span<Thread> warp) const;
  void requireSameStop(std::span<Thread> group, const char *what) const;
  void checkBounds(int64_t site, int64_t index, int64_t size = 0) const;
  void checkRace(int64_t site, int64_t index, const Touch &other, uint64_t since) const;
  std::string describe(const Thread &thread) const;
  std::string describeStop(const Thread &thread) const;

  template <typename... Parts>
  [[noreturn]] void fault(const Thread &thread, int64_t site, const Parts &...parts) const;

  const Grid &grid;
  /// The blocks along x.
  const int64_t width;
  Thread *current = nullptr;
  Memory shared;
  std::vector<Block> blocks;
  std::vector<Thread> threads;
  uint64_t clock = 0, clusterTime = 0;
  bool isRunning = false, hasMoved = false, isFinished = false;
  std::exception_ptr failure;
};

thread_local Machine *machine = nullptr;

int64_t hook(int64_t site, int64_t first, int64_t second, int64_t third) {
  return machine->answer(site, first, second, third);
}

const char *getName(Request access) {
  return access == Request::Write || access == Request::Mbarrier ? "write"
         : access == Request::Atomic                             ? "atomic update"
                                                                 : "read";
}

Machine::Machine(const Grid &grid, int64_t width)
    : grid(grid), width(width),
      shared(getHostDevice()->allocate(grid.launch.cluster * grid.info.sharedBytes)),
      blocks(grid.launch.cluster), threads(blocks.size() * grid.kernel.threads) {
  for (size_t rank = 0; rank < blocks.size(); ++rank) {
    Block &block = blocks[rank];
    block.shared = shared.get() + rank * grid.info.sharedBytes;
    block.arguments = grid.arguments;
    for (int64_t offset : grid.info.sharedOffsets)
      block.arguments.push_back(block.shared + offset);
    block.arguments.push_back(reinterpret_cast<void *>(Hook(hook)));
    block.cells.resize(grid.info.sharedCells);
    block.threads = std::span(threads).subspan(rank * grid.kernel.threads, grid.kernel.threads);
    for (int32_t id = 0; Thread &thread : block.threads) {
      thread.block = &block;
      thread.id = id++;
    }
  }
}

std::string Machine::describe(const Thread &thread) const {
  return concat("thread ", thread.id, " of block ", thread.block->number);
}

std::string Machine::describeStop(const Thread &thread) const {
  if (thread.state == State::Exited)
    return describe(thread) + " has exited";
  return concat(describe(thread), " waits at a ",
                thread.state == State::AtShuffle   ? "shuffle"
                : thread.state == State::AtBarrier ? "barrier"
                                                   : "cluster barrier",
                " (", grid.info.sites[thread.site].place, ")");
}

template <typename... Parts>
void Machine::fault(const Thread &thread, int64_t site, const Parts &...parts) const {
  const Site &at = grid.info.sites[site];
  throw Error(concat(parts..., " [", describe(thread), ", kernel '", grid.kernel.symbol, "'",
                     at.instruction.empty() ? "" : ", instruction '" + at.instruction + "'", "]"),
              at.place);
}

void Machine::endFibers() {
  isFinished = true;
  for (Thread &thread : threads)
    if (thread.fiber)
      resume(thread);
}

void Machine::release(Block &block) {
  block.time = ++clock;
  for (Thread &thread : block.threads)
    thread.state = State::Ready;
}

void Machine::start(int64_t firstBlock) {
  std::fill_n(shared.get(), blocks.size() * grid.info.sharedBytes, kPoison);
  clusterTime = clock + 1;
  for (Block &block : blocks) {
    block.number = firstBlock++;
    block.mbarriers = Mbarriers(block.threads.size());
    release(block);
  }
  isRunning = true;
}

bool Machine::advance() {
  machine = this;
  hasMoved = false;
  while (true) {
    if (std::ranges::count_if(blocks, [&](Block &block) { return !runBlock(block); }))
      return hasMoved;
    requireSameStop(threads, "cluster barrier");
    if (threads.front().state != State::AtClusterBarrier)
      break;
    clusterTime = clock + 1;
    for (Block &block : blocks)
      release(block);
  }

  for (const Block &block : blocks)
    if (const Touch &read = block.remoteRead; read.time >= clusterTime)
      fault(*read.thread, read.site, "read from block ", block.number,
            ", which may have exited: no cluster barrier follows");
  isRunning = false;
  return true;
}

void Machine::reportDeadlock(bool isFull) const {
  const Thread &thread = *std::ranges::find(threads, State::AtAwait, &Thread::state);
  if (grid.info.sites[thread.site].request == Request::Pass)
    fault(thread, thread.site, "deadlock: the round of an mbarrier never ends");
  fault(thread, thread.site, "deadlock: the counter is ", thread.offered, ", expected ",
        thread.offset, ", and all blocks that have started wait",
        isFull ? ", which leaves no room for the others" : "");
}

/// Runs until all threads have exited or wait for the cluster.
bool Machine::runBlock(Block &block) {
  while (true) {
    bool haveStopped = true;
    for (size_t first = 0; first < block.threads.size(); first += grid.warpSize)
      haveStopped &= runWarp(block.threads.subspan(
          first, std::min<size_t>(grid.warpSize, block.threads.size() - first)));
    if (!haveStopped)
      return false;
    requireSameStop(block.threads, "barrier");
    if (block.threads.front().state != State::AtBarrier)
      return true;
    release(block);
  }
}

/// Runs until no lane waits for a shuffle.
bool Machine::runWarp(std::span<Thread> warp) {
  auto isAnyAt = [&](State state) { return std::ranges::count(warp, state, &Thread::state) > 0; };
  while (true) {
    for (Thread &thread : warp)
      if (thread.state == State::Ready || thread.state == State::AtAwait) {
        hasMoved |= thread.state == State::Ready;
        resume(thread);
      }
    if (isAnyAt(State::AtAwait))
      return false;
    if (!isAnyAt(State::AtShuffle))
      return true;
    requireSameStop(warp, "shuffle");
    exchange(warp);
  }
}

void Machine::requireSameStop(std::span<Thread> group, const char *what) const {
  const Thread &first = group.front();
  for (const Thread &thread : group)
    if (thread.site != first.site) {
      bool firstWaits = first.state != State::Exited;
      const Thread &waiter = firstWaits ? first : thread;
      fault(waiter, waiter.site, "divergent ", what, ": ",
            describeStop(firstWaits ? thread : first));
    }
}

void Machine::callKernel(const Thread &thread) const {
  const Block &block = *thread.block;
  grid.code(block.arguments.data(), block.number, block.number + 1, width);
}

/// One fiber plays this thread in every cluster.
void Machine::play(Thread &thread) {
  try {
    while (!isFinished) {
      callKernel(thread);
      waitAt(State::Exited, -1);
    }
  } catch (const Error &) {
    failure = std::current_exception();
  }
}

void Machine::resume(Thread &thread) {
  current = &thread;
  if (!grid.info.isCooperative) {
    thread.state = State::Exited;
    return callKernel(thread);
  }
  if (!thread.fiber)
    thread.fiber = {std::allocator_arg, RecycledStack(), [&](context::fiber &&scheduler) {
                      thread.scheduler = std::move(scheduler);
                      play(thread);
                      return std::move(thread.scheduler);
                    }};
  thread.fiber = std::move(thread.fiber).resume();
  if (failure)
    std::rethrow_exception(failure);
}

void Machine::waitAt(State state, int64_t site) {
  Thread &thread = *current;
  thread.state = state;
  thread.site = site;
  thread.scheduler = std::move(thread.scheduler).resume();
}

/// Vendors differ on what comes from a lane that does not exist, so here it is poison.
void Machine::exchange(std::span<Thread> warp) const {
  Request mode = grid.info.sites[warp.front().site].request;
  for (int64_t lane = 0; Thread &thread : warp) {
    thread.state = State::Ready;
    if (mode == Request::Match) {
      uint64_t peers = 0;
      for (size_t other = 0; other < warp.size(); ++other)
        peers |= uint64_t(warp[other].offered == thread.offered) << other;
      thread.received = int64_t(peers);
      continue;
    }
    uint64_t source = mode == Request::ShuffleXor    ? lane ^ thread.offset
                      : mode == Request::ShuffleUp   ? lane - thread.offset
                      : mode == Request::ShuffleDown ? lane + thread.offset
                                                     : thread.offset;
    thread.received =
        source < warp.size() ? uint32_t(warp[source].offered) | kValidShuffle : UINT32_MAX;
    ++lane;
  }
}

void Machine::checkBounds(int64_t site, int64_t index, int64_t size) const {
  const Site &at = grid.info.sites[site];
  int64_t elements = at.elements < 0 ? size : at.elements;
  if (index < 0 || index > elements - at.lanes)
    fault(*current, site, "out-of-bounds ", getName(at.request), " of ", at.lanes,
          " element(s) at index ", index, " of ", at.buffer, ", which has ", elements);
  // No buffer is known to be aligned further than this, wherever it lies in this run.
  if ((index * at.elementBytes | kBufferAlignment) & (at.alignment - 1))
    fault(*current, site, "misaligned ", getName(at.request), " at byte ", index * at.elementBytes,
          " of ", at.buffer, ", expected an address that is a multiple of ", at.alignment);
  if (at.isReadOnly && at.request != Request::Read)
    fault(*current, site, getName(at.request), " to ", at.buffer, ", which is read-only");
}

void Machine::checkRace(int64_t site, int64_t index, const Touch &other, uint64_t since) const {
  if (other.time < since || other.thread == current ||
      (other.thread->block == current->block &&
       current->block->mbarriers.countArrivals(current->id, other.thread->id) > other.arrivals))
    return;
  const Site &at = grid.info.sites[site], &earlier = grid.info.sites[other.site];
  fault(*current, site, "race on element ", index, " of ", at.buffer, ": no ",
        other.thread->block == current->block ? "" : "cluster ", "barrier separates this ",
        getName(at.request), " from the ", getName(earlier.request), " by ",
        describe(*other.thread), " (", earlier.place, ")");
}

void Machine::checkAccess(int64_t site, int64_t first, int64_t size) {
  checkBounds(site, first, size);
  const Site &at = grid.info.sites[site];
  if (at.firstCell < 0)
    return;
  Block &block = *current->block;
  Touch now{block.time, current, int32_t(site),
            block.mbarriers.countArrivals(current->id, current->id)};
  auto record = [&](Touch &one, Touch &other) {
    (one.time == now.time && one.thread != current ? other : one) = now;
  };
  for (int64_t index = first; index < first + at.lanes; ++index) {
    Cell &cell = block.cells[at.firstCell + index];
    checkRace(site, index, cell.write, now.time);
    if (at.request != Request::Atomic) {
      checkRace(site, index, cell.atomic, now.time);
      checkRace(site, index, cell.otherAtomic, now.time);
    }
    if (at.request != Request::Write && at.request != Request::Atomic &&
        at.request != Request::Mbarrier) {
      record(cell.read, cell.otherRead);
      continue;
    }
    checkRace(site, index, cell.read, now.time);
    checkRace(site, index, cell.otherRead, now.time);
    checkRace(site, index, cell.remoteRead, clusterTime);
    if (at.request == Request::Atomic)
      record(cell.atomic, cell.otherAtomic);
    else
      cell.write = now;
  }
}

int64_t Machine::loadFromCluster(int64_t site, int64_t index, int64_t rank) {
  if (uint64_t(rank) >= blocks.size())
    fault(*current, site, "read from rank ", rank, " of a cluster of ", blocks.size());
  Block &owner = blocks[rank];
  const Site &at = grid.info.sites[site];
  if (&owner == current->block) {
    checkAccess(site, index);
  } else {
    checkBounds(site, index);
    Cell &cell = owner.cells[at.firstCell + index];
    checkRace(site, index, cell.write, clusterTime);
    checkRace(site, index, cell.atomic, clusterTime);
    owner.remoteRead = cell.remoteRead = {current->block->time, current, int32_t(site)};
  }
  int64_t bits = 0;
  std::memcpy(&bits, owner.shared + at.sharedOffset + index * at.elementBytes, at.elementBytes);
  return bits;
}

void Machine::useGate(int64_t site, int64_t index, int64_t argument) {
  const Site &at = grid.info.sites[site];
  Thread &thread = *current;
  Mbarriers &mbarriers = thread.block->mbarriers;
  int64_t cell = at.firstCell + index;
  // Setting an mbarrier up counts as a write, and any other use as a read.
  checkAccess(site, index);
  if (at.request == Request::Mbarrier)
    return mbarriers.setUp(cell, argument * grid.warpSize);
  if (!mbarriers.has(cell))
    fault(thread, site, "use of mbarrier ", index, ", which is not set up");
  if (at.request == Request::Arrive)
    return mbarriers.arrive(cell, thread.id, argument ? grid.warpSize : 1);
  while (!mbarriers.tryToPass(cell, thread.id, argument))
    waitAt(State::AtAwait, site);
  hasMoved = true;
}

void Machine::arriveElsewhere(int64_t site, int64_t index) {
  int64_t cell = grid.info.sites[site].firstCell + index;
  if (blocks.size() != 2)
    fault(*current, site, "multicast in a cluster of ", blocks.size(), ", expected 2 blocks");
  Block &other = blocks[current->block == blocks.data()];
  if (!other.mbarriers.has(cell))
    fault(*current, site, "use of mbarrier ", index, " of block ", other.number,
          ", which is not set up");
  checkRace(site, index, other.cells[cell].write, clusterTime);
  other.remoteRead = {current->block->time, current, int32_t(site)};
  other.mbarriers.count(cell, 1);
  hasMoved = true;
}

int64_t Machine::answer(int64_t site, int64_t first, int64_t second, int64_t third) {
  Thread &thread = *current;
  switch (grid.info.sites[site].request) {
  case Request::ThreadId:
    return thread.id;
  case Request::GridSize:
    return width;
  case Request::Read:
  case Request::Write:
  case Request::Atomic:
    checkAccess(site, first, second);
    break;
  case Request::ClusterLoad:
    return loadFromCluster(site, first, second);
  case Request::Barrier:
    waitAt(State::AtBarrier, site);
    break;
  case Request::ClusterBarrier:
    waitAt(State::AtClusterBarrier, site);
    break;
  case Request::Match:
    if (first >> second)
      fault(thread, site, "match of ", first, ", expected a value of ", second, " bits");
    [[fallthrough]];
  case Request::ShuffleXor:
  case Request::ShuffleUp:
  case Request::ShuffleDown:
  case Request::ShuffleIndex:
    if (third != grid.warpSize)
      fault(thread, site, "shuffle of width ", third, ", expected the warp size ", grid.warpSize);
    thread.offered = first;
    thread.offset = second;
    waitAt(State::AtShuffle, site);
    return thread.received;
  case Request::Mbarrier:
  case Request::Arrive:
  case Request::Pass:
    useGate(site, first, second);
    if (third)
      arriveElsewhere(site, first);
    break;
  case Request::Await:
    if (int32_t(uint32_t(first) - uint32_t(second)) >= 0) {
      hasMoved = true;
      break;
    }
    thread.offered = first;
    thread.offset = second;
    waitAt(State::AtAwait, site);
    return 1;
  }
  return 0;
}

} // namespace

void simulate(const Grid &grid) {
  const LaunchT &launch = grid.launch;
  size_t room = std::max<int64_t>(1, kResidentBlocks / launch.cluster);
  int64_t width = launch.grid_x;
  if (launch.cooperative)
    width = std::min(width, kResidentBlocks);
  int64_t unstarted = width * launch.grid_y;
  std::list<Machine> machines;
  while (true) {
    bool hasMoved = false;
    for (Machine &busy : machines)
      hasMoved |= !busy.isIdle() && busy.advance();
    if (hasMoved)
      continue;
    auto idle = std::ranges::find_if(machines, &Machine::isIdle);
    if (unstarted == 0 || (idle == machines.end() && machines.size() == room))
      break;
    unstarted -= launch.cluster;
    (idle == machines.end() ? machines.emplace_back(grid, width) : *idle).start(unstarted);
  }
  for (Machine &each : machines)
    if (!each.isIdle())
      each.reportDeadlock(unstarted > 0);
  std::ranges::for_each(machines, &Machine::endFibers);
}

} // namespace hlogpu::sim
