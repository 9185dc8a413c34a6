// Runs the threads of instrumented kernels, one at a time, and checks what they do.
//
// Time passes only at barriers. Two accesses to one cell of shared memory race if they happen at
// the same time, whichever came first here, so one order of the threads reveals every race.

#include "Grid.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <algorithm>
#include <cstring>

using namespace hlogpu::runtime;

namespace hlogpu::sim {
namespace {

namespace context = boost::context;

constexpr int64_t kValidShuffle = int64_t(1) << 32;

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
    context::protected_fixedsize_stack source{2 << 20};
    std::vector<context::stack_context> stacks;
  };
  static thread_local Idle idle;
};

thread_local RecycledStack::Idle RecycledStack::idle;

enum class State : uint8_t { Ready, AtShuffle, AtBarrier, AtClusterBarrier, Exited };

struct Block;

struct Thread {
  Block *block = nullptr;
  int32_t id = 0;
  State state = State::Ready;
  /// Where it waits; -1 once it has exited.
  int64_t site = -1;
  /// What it brings to a shuffle, and takes from it.
  int64_t offered = 0, offset = 0, received = 0;
  context::fiber fiber, scheduler;
};

/// The latest access of one kind to a cell.
struct Touch {
  uint64_t time = 0;
  const Thread *thread = nullptr;
  int64_t site = 0;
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
};

class Machine {
public:
  explicit Machine(const Grid &grid);
  void run();
  int64_t answer(int64_t site, int64_t first, int64_t second, int64_t third);

private:
  void checkAccess(int64_t site, int64_t first);
  int64_t loadFromCluster(int64_t site, int64_t index, int64_t rank);
  void waitAt(State state, int64_t site);
  void runCluster(int64_t firstBlock);
  void runBlock(Block &block);
  void runWarp(std::span<Thread> warp);
  void resume(Thread &thread);
  void play(Thread &thread);
  void callKernel(const Thread &thread) const;
  void exchange(std::span<Thread> warp) const;
  void requireSameStop(std::span<Thread> group, const char *what) const;
  void checkBounds(int64_t site, int64_t index) const;
  void checkRace(int64_t site, int64_t index, const Touch &other, uint64_t since) const;
  std::string describe(const Thread &thread) const;
  std::string describeStop(const Thread &thread) const;

  template <typename... Parts>
  [[noreturn]] void fault(const Thread &thread, int64_t site, const Parts &...parts) const;

  const Grid &grid;
  Thread *current = nullptr;
  Memory shared;
  std::vector<Block> blocks;
  std::vector<Thread> threads;
  uint64_t clock = 0, clusterTime = 0;
  bool isFinished = false;
  std::exception_ptr failure;
};

thread_local Machine *machine = nullptr;

int64_t hook(int64_t site, int64_t first, int64_t second, int64_t third) {
  return machine->answer(site, first, second, third);
}

const char *getName(Request access) {
  return access == Request::Write ? "write" : access == Request::Atomic ? "atomic update" : "read";
}

Machine::Machine(const Grid &grid)
    : grid(grid), shared(getHostDevice()->allocate(grid.launch.cluster * grid.info.sharedBytes)),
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

void Machine::run() {
  int64_t count = int64_t(grid.launch.grid_x) * grid.launch.grid_y;
  for (int64_t first = 0; first < count; first += grid.launch.cluster)
    runCluster(first);
  // Destroying a fiber that has not ended would unwind it by an exception, which is slow.
  isFinished = true;
  for (Thread &thread : threads)
    if (thread.fiber)
      resume(thread);
}

void Machine::runCluster(int64_t firstBlock) {
  std::fill_n(shared.get(), blocks.size() * grid.info.sharedBytes, kPoison);
  for (Block &block : blocks)
    block.number = firstBlock++;
  do {
    clusterTime = clock + 1;
    for (Block &block : blocks)
      runBlock(block);
    requireSameStop(threads, "cluster barrier");
  } while (threads.front().state == State::AtClusterBarrier);

  for (const Block &block : blocks)
    if (const Touch &read = block.remoteRead; read.time >= clusterTime)
      fault(*read.thread, read.site, "read from block ", block.number,
            ", which may have exited: no cluster barrier follows");
}

/// Runs until all threads have exited or wait for the cluster.
void Machine::runBlock(Block &block) {
  do {
    block.time = ++clock;
    for (size_t first = 0; first < block.threads.size(); first += grid.warpSize)
      runWarp(block.threads.subspan(first,
                                    std::min<size_t>(grid.warpSize, block.threads.size() - first)));
    requireSameStop(block.threads, "barrier");
  } while (block.threads.front().state == State::AtBarrier);
}

/// Runs until no lane waits for a shuffle.
void Machine::runWarp(std::span<Thread> warp) {
  while (true) {
    for (Thread &thread : warp)
      resume(thread);
    if (std::ranges::none_of(warp, [](Thread &lane) { return lane.state == State::AtShuffle; }))
      return;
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
  grid.code(block.arguments.data(), block.number, block.number + 1, grid.launch.grid_x);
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
    uint64_t source = mode == Request::ShuffleXor    ? lane ^ thread.offset
                      : mode == Request::ShuffleUp   ? lane - thread.offset
                      : mode == Request::ShuffleDown ? lane + thread.offset
                                                     : thread.offset;
    thread.received =
        source < warp.size() ? uint32_t(warp[source].offered) | kValidShuffle : UINT32_MAX;
    ++lane;
  }
}

void Machine::checkBounds(int64_t site, int64_t index) const {
  const Site &at = grid.info.sites[site];
  if (index < 0 || index > at.elements - at.lanes)
    fault(*current, site, "out-of-bounds ", getName(at.request), " of ", at.lanes,
          " element(s) at index ", index, " of ", at.buffer, ", which has ", at.elements);
  // No buffer is known to be aligned further than this, wherever it lies in this run.
  if ((index * at.elementBytes | kBufferAlignment) & (at.alignment - 1))
    fault(*current, site, "misaligned ", getName(at.request), " at byte ", index * at.elementBytes,
          " of ", at.buffer, ", expected an address that is a multiple of ", at.alignment);
  if (at.isReadOnly && at.request != Request::Read)
    fault(*current, site, getName(at.request), " to ", at.buffer, ", which is read-only");
}

void Machine::checkRace(int64_t site, int64_t index, const Touch &other, uint64_t since) const {
  if (other.time < since || other.thread == current)
    return;
  const Site &at = grid.info.sites[site], &earlier = grid.info.sites[other.site];
  fault(*current, site, "race on element ", index, " of ", at.buffer, ": no ",
        other.thread->block == current->block ? "" : "cluster ", "barrier separates this ",
        getName(at.request), " from the ", getName(earlier.request), " by ",
        describe(*other.thread), " (", earlier.place, ")");
}

void Machine::checkAccess(int64_t site, int64_t first) {
  checkBounds(site, first);
  const Site &at = grid.info.sites[site];
  if (at.firstCell < 0)
    return;
  Block &block = *current->block;
  Touch now{block.time, current, site};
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
    if (at.request == Request::Read || at.request == Request::ClusterLoad) {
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
    owner.remoteRead = cell.remoteRead = {current->block->time, current, site};
  }
  int64_t bits = 0;
  std::memcpy(&bits, owner.shared + at.sharedOffset + index * at.elementBytes, at.elementBytes);
  return bits;
}

int64_t Machine::answer(int64_t site, int64_t first, int64_t second, int64_t third) {
  Thread &thread = *current;
  switch (grid.info.sites[site].request) {
  case Request::ThreadId:
    return thread.id;
  case Request::Read:
  case Request::Write:
  case Request::Atomic:
    checkAccess(site, first);
    break;
  case Request::ClusterLoad:
    return loadFromCluster(site, first, second);
  case Request::Barrier:
    waitAt(State::AtBarrier, site);
    break;
  case Request::ClusterBarrier:
    waitAt(State::AtClusterBarrier, site);
    break;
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
  case Request::Await:
    if (first < second)
      fault(thread, site, "deadlock: the counter is ", first, ", expected ", second,
            ", and all blocks with lower numbers have finished");
    break;
  }
  return 0;
}

} // namespace

void simulate(const Grid &grid) {
  Machine running(grid);
  machine = &running;
  running.run();
}

} // namespace hlogpu::sim
