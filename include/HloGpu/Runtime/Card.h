#ifndef HLOGPU_RUNTIME_CARD_H
#define HLOGPU_RUNTIME_CARD_H

#include <cstdint>
#include <string>

namespace hlogpu::runtime {

/// What the system says of a GPU, or of the CPU. Cards of one architecture differ in these figures.
struct Card {
  /// Such as `sm_90a`, `gfx942` or `host`.
  std::string architecture;
  /// Each is 0 where it is not known.
  int64_t sms = 0, cacheBytes = 0, sharedBytesPerBlock = 0, vectorBytes = 0;
};

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_CARD_H
