#ifndef HLOGPU_RUNTIME_DEVICE_H
#define HLOGPU_RUNTIME_DEVICE_H

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace hlogpu::runtime {

/// An allocation on some device. The address means nothing to the host unless that is the device.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte *)>>;

/// A `CUstream` or a `hipStream_t` on a GPU. The host has no queue, and ignores it.
using Stream = void *;

/// What tests fill memory with that nothing has written. As a float it is a NaN.
constexpr std::byte kPoison{0xff};

/// Where an executable's buffers live. All methods are thread-safe.
class Device {
public:
  virtual ~Device() = default;

  /// Aligned for any kernel. Throws if the device lacks the memory.
  virtual Memory allocate(uint64_t bytes) = 0;

  /// Returns once the memory holds `pattern`, which is no longer than it, again and again.
  Memory allocateFilled(uint64_t bytes, std::span<const uint8_t> pattern);

  /// Queues a copy. Either side may be ordinary host memory, which must last until `wait`.
  virtual void copy(void *target, const void *source, uint64_t bytes, Stream stream) = 0;

  /// Returns when everything queued on the stream is done.
  virtual void wait(Stream stream) = 0;

  /// The microseconds that the device spends on what `queue` puts on the stream.
  virtual double time(const std::function<void()> &queue, Stream stream) = 0;

  /// For work that belongs on no stream of a caller's. Unlike a GPU's default stream, it neither
  /// waits for other streams nor breaks their capture.
  virtual Stream getOwnStream() { return nullptr; }

protected:
  [[noreturn]] static void failForMemory(uint64_t bytes, uint64_t available, uint64_t total);
};

std::shared_ptr<Device> getHostDevice();

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_DEVICE_H
