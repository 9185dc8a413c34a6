//===- Network.cpp - kernel.network as a bitonic sort in registers --------===//
//
// While it sorts, each thread holds neighbouring positions, so that the short distances, which
// every merge has, stay inside the thread. Longer ones are shuffles, and those beyond a warp go
// through shared memory. A merge starts by comparing each position with its mirror image, after
// which all comparisons point the same way.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <bit>

using namespace mlir;
using namespace hlogpu;

namespace {

using Items = SmallVector<Scalars>;

class Network {
public:
  Network(BlockBuilder &b, kernel::NetworkOp op)
      : b(b), op(op), items(b.getLanes(op.getInputs())), count(std::ssize(items)),
        threads(int64_t(op.getThreads())), stride(int64_t(op.getStride())) {}

  Scalars run();

private:
  Value precedes(const Scalars &x, const Scalars &y) {
    return b.combine(op.getComparator(), x, y).front();
  }
  void order(int64_t first, int64_t second);
  void sortInThread();
  /// Orders the items that lie `longest`, half of that, and so on down to `shortest` apart.
  void cleanInThread(int64_t longest, int64_t shortest);

  /// Passes the items through shared memory, into and out of the slots given for each.
  Items exchange(function_ref<Value(int64_t)> writeSlot, function_ref<Value(int64_t)> readSlot);
  /// The items of the thread whose number differs in the bits of `mask`.
  Items fetch(Value mask);
  /// The thread in whose number `bit` is set keeps the later item of each pair.
  void orderAcross(const Items &others, Value bit);
  /// Orders the items of the threads that lie `stride << (levels - 1)` down to `stride` apart.
  void cleanAcross(Value levels);
  void mergeRuns();
  void stripe();

  void loop(Value trips, function_ref<void(Value)> body);
  Items group(ValueRange scalars) const;
  Value getDistance(Value level) { return b.createOrFold<arith::ShLIOp>(b.index(stride), level); }

  BlockBuilder &b;
  kernel::NetworkOp op;
  Items items;
  const int64_t count, threads, stride;
  /// One array for each type, so that items of any size fit.
  DenseMap<Type, Value> arrays;
};

} // namespace

static Scalars flatten(const Items &items) {
  Scalars scalars;
  for (const Scalars &item : items)
    scalars.append(item);
  return scalars;
}

Items Network::group(ValueRange scalars) const {
  size_t width = scalars.size() / count;
  return llvm::map_to_vector(llvm::seq<size_t>(count),
                             [&](size_t i) { return Scalars(scalars.slice(i * width, width)); });
}

void Network::loop(Value trips, function_ref<void(Value)> body) {
  auto emitTrip = [&](OpBuilder &, Location, Value trip, ValueRange state) {
    items = group(state);
    body(trip);
    scf::YieldOp::create(b, flatten(items));
  };
  Value zero = b.index(0), one = b.index(1);
  items = group(scf::ForOp::create(b, zero, trips, one, flatten(items), emitTrip).getResults());
}

void Network::order(int64_t first, int64_t second) {
  Scalars x = items[first], y = items[second];
  Value swaps = precedes(y, x);
  items[first] = b.select(swaps, y, x);
  items[second] = b.select(swaps, x, y);
}

/// Batcher's odd-even merge sort, which takes fewer comparisons than the bitonic one.
void Network::sortInThread() {
  for (int64_t run = 1; run < count; run *= 2)
    for (int64_t distance = run; distance > 0; distance /= 2)
      for (int64_t i : llvm::seq(count - distance))
        if ((i & distance) == distance % run && (i ^ (i + distance)) < 2 * run)
          order(i, i + distance);
}

void Network::cleanInThread(int64_t longest, int64_t shortest) {
  for (int64_t distance = longest; distance >= shortest; distance /= 2)
    for (int64_t i : llvm::seq(count))
      if (!(i & distance))
        order(i, i + distance);
}

Items Network::exchange(function_ref<Value(int64_t)> writeSlot,
                        function_ref<Value(int64_t)> readSlot) {
  Items received(count);
  for (size_t member : llvm::seq(items.front().size())) {
    Type type = items.front()[member].getType();
    Value &array = arrays[type];
    if (!array)
      array = b.allocate(type, b.threads * (count + 1)).front();
    for (int64_t i : llvm::seq(count))
      b.store(items[i][member], array, writeSlot(i));
    gpu::BarrierOp::create(b);
    for (int64_t i : llvm::seq(count))
      received[i].append(b.load(type, array, readSlot(i)));
    gpu::BarrierOp::create(b);
  }
  return received;
}

Items Network::fetch(Value mask) {
  auto fromWarp = [&] {
    return llvm::map_to_vector(
        items, [&](const Scalars &item) { return b.shuffle(item, gpu::ShuffleMode::XOR, mask); });
  };
  if (threads * stride <= b.warpSize)
    return fromWarp();
  auto fromBlock = [&] {
    Value partner = arith::XOrIOp::create(b, b.thread, mask);
    return exchange([&](int64_t i) { return b.add(b.thread, i * b.threads); },
                    [&](int64_t i) { return b.add(partner, i * b.threads); });
  };
  auto branch = scf::IfOp::create(
      b, b.isBelow(mask, b.warpSize),
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, flatten(fromWarp())); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, flatten(fromBlock())); });
  return group(branch.getResults());
}

void Network::orderAcross(const Items &others, Value bit) {
  Value isFirst = b.isBelow(arith::AndIOp::create(b, b.thread, bit), 1);
  for (auto [item, other] : llvm::zip_equal(items, others))
    item = b.select(arith::XOrIOp::create(b, precedes(other, item), isFirst), item, other);
}

void Network::cleanAcross(Value levels) {
  loop(levels, [&](Value trip) {
    Value distance = getDistance(b.join(trip, -1, b.add(levels, -1)));
    orderAcross(fetch(distance), distance);
  });
}

/// Merges the sorted items of 1, 2, 4 and more threads with those of as many others. Only the
/// threads that hold needed items take part, since the first of two runs are among those.
void Network::mergeRuns() {
  int64_t neededLevels = llvm::Log2_64_Ceil(llvm::divideCeil(op.getNeeded(), count));
  loop(b.index(llvm::Log2_64(threads)), [&](Value level) {
    Value levels = arith::MinUIOp::create(b, level, b.index(neededLevels));
    Value distance = getDistance(level);
    Items others = fetch(arith::OrIOp::create(b, distance, b.add(getDistance(levels), -stride)));
    std::ranges::reverse(others);
    orderAcross(others, distance);
    cleanAcross(levels);
    cleanInThread(count / 2, 1);
  });
}

/// Moves the items to the threads that the op promises. The odd pitch spreads them over all banks.
void Network::stripe() {
  int64_t vector = int64_t(op.getVector()), pitch = count + 1;
  Value worker = b.rem(b.div(b.thread, stride), threads), first = b.join(worker, -stride, b.thread);
  items = exchange([&](int64_t i) { return b.join(b.thread, pitch, b.index(i)); },
                   [&](int64_t i) {
                     Value start = b.join(worker, vector, b.index(i / vector * threads * vector));
                     Value holder = b.join(b.div(start, count), stride, first);
                     return b.add(b.join(holder, pitch, b.rem(start, count)), i % vector);
                   });
}

Scalars Network::run() {
  int64_t vector = int64_t(op.getVector());
  if (op.getBitonic()) {
    cleanInThread(count / 2, vector);
    if (threads > 1)
      cleanAcross(b.index(llvm::Log2_64(threads)));
    cleanInThread(vector / 2, 1);
  } else {
    sortInThread();
    if (threads > 1)
      mergeRuns();
    if (threads > 1 && vector < count)
      stripe();
  }
  return b.fromLanes(items, op.getResultTypes());
}

Scalars hlogpu::expandNetwork(BlockBuilder &b, kernel::NetworkOp op) {
  return Network(b, op).run();
}
