#ifndef HLOGPU_RUNTIME_CARD_H
#define HLOGPU_RUNTIME_CARD_H

#include <cstdint>
#include <string>

namespace hlogpu::runtime {

/// What a driver says of a GPU. Cards of one architecture differ in these figures.
struct Card {
  /// Such as `sm_90a` or `gfx942`.
  std::string architecture;
  /// Each is 0 where it is not known.
  int64_t sms = 0, cacheBytes = 0;
};

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_CARD_H
