#include "HloGpu/Target/BufferAssignment.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <set>

using namespace hlogpu;
using runtime::Space;

namespace {

using Intervals = std::map<uint64_t, uint64_t>;

/// One of the intervals that meet [first, last], or the end.
Intervals::const_iterator findOverlap(const Intervals &intervals, uint64_t first, uint64_t last) {
  auto after = intervals.upper_bound(last);
  return after != intervals.begin() && std::prev(after)->second >= first ? std::prev(after)
                                                                         : intervals.end();
}

void insert(Intervals &intervals, uint64_t first, uint64_t last) {
  for (Intervals::const_iterator other;
       (other = findOverlap(intervals, first, last)) != intervals.end(); intervals.erase(other)) {
    first = std::min(first, other->first);
    last = std::max(last, other->second);
  }
  intervals.emplace(first, last);
}

/// Best fit over memory that grows at its end.
class Arena {
public:
  uint64_t allocate(uint64_t bytes) {
    auto fit = holesBySize.lower_bound({bytes, 0});
    if (fit != holesBySize.end()) {
      auto [room, offset] = *fit;
      removeHole(offset);
      if (room > bytes)
        addHole(offset + bytes, room - bytes);
      return offset;
    }
    uint64_t offset = takeHoleBefore(size);
    size = offset + bytes;
    return offset;
  }

  void free(uint64_t offset, uint64_t bytes) {
    uint64_t end = offset + bytes;
    if (holes.contains(end))
      end += removeHole(end);
    offset = takeHoleBefore(offset);
    addHole(offset, end - offset);
  }

  uint64_t getSize() const { return size; }

private:
  void addHole(uint64_t offset, uint64_t bytes) {
    holes.emplace(offset, bytes);
    holesBySize.emplace(bytes, offset);
  }

  uint64_t removeHole(uint64_t offset) {
    uint64_t bytes = holes.extract(offset).mapped();
    holesBySize.erase({bytes, offset});
    return bytes;
  }

  /// Removes the hole that ends at `end`, if there is one, and returns where it began.
  uint64_t takeHoleBefore(uint64_t end) {
    auto next = holes.lower_bound(end);
    if (next == holes.begin())
      return end;
    auto [offset, bytes] = *std::prev(next);
    return offset + bytes == end ? end - removeHole(offset) : end;
  }

  std::map<uint64_t, uint64_t> holes;
  std::set<std::pair<uint64_t, uint64_t>> holesBySize;
  uint64_t size = 0;
};

/// A slot in the arena, from its first time to its last.
struct Block {
  BufferAssignment::Slot slot;
  uint64_t first, last, bytes, offset = 0;
};

/// Places each block as it is born, and returns the arena's size.
uint64_t packInTime(std::vector<Block> &blocks) {
  struct Event {
    uint64_t time;
    bool isDeath;
    Block *block;
  };
  std::vector<Event> events;
  for (Block &block : blocks)
    events.insert(events.end(), {{block.first, false, &block}, {block.last, true, &block}});
  llvm::sort(events, [](const Event &a, const Event &b) {
    return std::tie(a.time, a.isDeath, b.block->bytes, a.block) <
           std::tie(b.time, b.isDeath, a.block->bytes, b.block);
  });

  Arena arena;
  for (auto [time, isDeath, block] : events) {
    if (isDeath)
      arena.free(block->offset, block->bytes);
    else
      block->offset = arena.allocate(block->bytes);
  }
  return arena.getSize();
}

/// Places the largest blocks first, each as low as it fits, so that small ones do not break up the
/// room for them. It compares all pairs.
constexpr size_t kMostBlocksBySize = 4096;
uint64_t packBySize(std::vector<Block> &blocks) {
  llvm::sort(blocks, [](const Block &a, const Block &b) {
    return std::tie(b.bytes, a.slot) < std::tie(a.bytes, b.slot);
  });
  std::vector<Block> placed;
  uint64_t size = 0;
  for (Block &block : blocks) {
    block.offset = 0;
    for (const Block &other : placed)
      if (other.first <= block.last && block.first <= other.last &&
          other.offset < block.offset + block.bytes)
        block.offset = std::max(block.offset, other.offset + other.bytes);
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &Block::offset), block);
    size = std::max(size, block.offset + block.bytes);
  }
  return size;
}

} // namespace

BufferAssignment::Slot BufferAssignment::addSlot(uint64_t bytes) {
  return addSlot(runtime::BufferT{.space = Space::Arena, .bytes = bytes});
}

BufferAssignment::Slot BufferAssignment::addSlot(const runtime::BufferT &place) {
  return slots.emplace_back(SlotInfo{place, Slot(slots.size())}).leader;
}

void BufferAssignment::define(Slot slot) {
  slots[slot].scope = current;
  slots[slot].defined = now;
  keep(slot, now);
}

void BufferAssignment::use(Slot slot) { uses.push_back({slot, current, now}); }

void BufferAssignment::keep(Slot slot, Time begin) { insert(slots[slot].lifetime, begin, now); }

void BufferAssignment::prefer(Slot a, Slot b) {
  preferences.push_back({a, b, scopes[current].loops, now});
}

void BufferAssignment::enter(bool isLoop, Time entered) {
  scopes.push_back({current, scopes[current].loops + isLoop, isLoop, entered, advance()});
  current = scopes.size() - 1;
}

void BufferAssignment::leave() {
  scopes[current].end = now;
  current = scopes[current].parent;
}

/// Makes the slot live on every path from its definition to `use`.
void BufferAssignment::extendLifetime(const Use &use) {
  SlotInfo &slot = slots[use.slot];
  Time last = use.time;
  for (unsigned index = use.scope; index != slot.scope; index = scopes[index].parent) {
    const Scope &scope = scopes[index];
    insert(slot.lifetime, scope.begin, scope.isLoop ? scope.end : last);
    last = scope.entered;
  }
  insert(slot.lifetime, slot.defined, last);
}

BufferAssignment::Slot BufferAssignment::getLeader(Slot slot) {
  while (slots[slot].leader != slot)
    slot = slots[slot].leader = slots[slots[slot].leader].leader;
  return slot;
}

bool BufferAssignment::tryJoin(Slot a, Slot b) {
  SlotInfo *small = &slots[getLeader(a)], *large = &slots[getLeader(b)];
  if (small->lifetime.size() > large->lifetime.size())
    std::swap(small, large);
  for (auto [first, last] : small->lifetime)
    if (findOverlap(large->lifetime, first, last) != large->lifetime.end())
      return false;
  large->lifetime.merge(small->lifetime);
  small->leader = large->leader;
  if (large->place.space == Space::Arena)
    large->place = small->place;
  return true;
}

void BufferAssignment::coalesce() {
  for (const Use &use : uses)
    extendLifetime(use);
  llvm::sort(preferences, [](const Preference &x, const Preference &y) {
    return std::tie(y.loops, x.time) < std::tie(x.loops, y.time);
  });
  auto isWritable = [&](Slot slot) {
    return llvm::is_contained({Space::Arena, Space::Result}, getPlace(slot).space);
  };
  // Two results are never joined, since both are live at the end.
  for (const Preference &pair : preferences)
    if (isWritable(pair.a) && isWritable(pair.b))
      tryJoin(pair.a, pair.b);
}

bool BufferAssignment::donate(Slot parameter, Slot result) {
  runtime::BufferT place = getPlace(result);
  if (getPlace(parameter).space != Space::Parameter || getPlace(parameter).bytes != place.bytes ||
      !tryJoin(parameter, result))
    return false;
  slots[getLeader(result)].place = place;
  return true;
}

uint64_t BufferAssignment::pack() {
  std::vector<Block> blocks;
  // Joining leaves the whole lifetime with the leader.
  for (const SlotInfo &slot : slots)
    if (slot.place.space == Space::Arena && !slot.lifetime.empty() && slot.place.bytes)
      blocks.push_back({slot.leader, slot.lifetime.begin()->first, slot.lifetime.rbegin()->second,
                        llvm::alignTo(slot.place.bytes, kArenaAlignment)});
  uint64_t size = packInTime(blocks);
  if (std::vector<Block> other = blocks; blocks.size() <= kMostBlocksBySize)
    if (uint64_t smaller = packBySize(other); smaller < size) {
      size = smaller;
      blocks = std::move(other);
    }
  for (const Block &block : blocks)
    slots[block.slot].place.offset = block.offset;
  return size;
}
