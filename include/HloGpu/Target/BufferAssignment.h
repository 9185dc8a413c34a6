#ifndef HLOGPU_TARGET_BUFFERASSIGNMENT_H
#define HLOGPU_TARGET_BUFFERASSIGNMENT_H

#include "HloGpu/Runtime/Plan.h"

#include <map>
#include <vector>

namespace hlogpu {

/// Decides where values lie, much as a register allocator does. The caller lists a program in
/// textual order, giving each value a slot of its own and writing down every copy that might be
/// needed. Slots joined by a copy then share memory unless they are live at the same time, which
/// removes that copy; the rest are packed into the arena.
class BufferAssignment {
public:
  using Slot = uint32_t;
  using Time = uint64_t;

  static constexpr uint64_t kArenaAlignment = 256;

  /// A slot that is placed later.
  Slot addSlot(uint64_t bytes);
  /// A slot whose place is given. Only a result's may be shared with other slots.
  Slot addSlot(const runtime::BufferT &place);

  /// Moves on to the next step. Slots touched in one step never share memory.
  Time advance() { return ++now; }
  Time getTime() const { return now; }

  /// The current step gives `slot` its value, to be used in the current scope.
  void define(Slot slot);
  /// Keeps a slot that has no uses yet until now, and moves its definition here.
  void redefine(Slot slot) {
    keep(slot, slots[slot].defined);
    define(slot);
  }
  /// The current step needs the value of `slot`.
  void use(Slot slot);
  /// `slot` is live from `begin` until now, whatever its uses say.
  void keep(Slot slot, Time begin);
  /// Notes that the two slots would best be one. Those in deeper loops are joined first.
  void prefer(Slot a, Slot b);

  /// Starts a loop, or one case of a branch. A value from outside lives through all of a loop that
  /// uses it, but in a case only up to its last use there.
  void enterLoop() { enter(true, now); }
  void enterCase(Time branch) { enter(false, branch); }
  void leave();

  /// Joins the preferred slots where that is safe. Nothing may be listed after this.
  void coalesce();
  /// Lets `result` take over the memory of `parameter`, if that has died whenever it is written.
  bool donate(Slot parameter, Slot result);
  /// Places all other slots, and returns the size of the arena.
  uint64_t pack();

  /// The same for all slots that have been joined.
  Slot getLeader(Slot slot);
  const runtime::BufferT &getPlace(Slot slot) { return slots[getLeader(slot)].place; }

private:
  /// Disjoint closed intervals of time: the last time for each first one.
  using Lifetime = std::map<Time, Time>;

  struct SlotInfo {
    runtime::BufferT place;
    Slot leader;
    unsigned scope = 0;
    Time defined = 0;
    Lifetime lifetime = {};
  };
  struct Scope {
    unsigned parent = 0;
    unsigned loops = 0;
    bool isLoop = false;
    /// When the parent hands over to this scope.
    Time entered = 0;
    Time begin = 0, end = 0;
  };
  struct Use {
    Slot slot;
    unsigned scope;
    Time time;
  };
  struct Preference {
    Slot a, b;
    unsigned loops;
    Time time;
  };

  void enter(bool isLoop, Time entered);
  void extendLifetime(const Use &use);
  bool tryJoin(Slot a, Slot b);

  std::vector<SlotInfo> slots;
  std::vector<Scope> scopes = {Scope()};
  std::vector<Use> uses;
  std::vector<Preference> preferences;
  unsigned current = 0;
  Time now = 0;
};

} // namespace hlogpu

#endif // HLOGPU_TARGET_BUFFERASSIGNMENT_H
