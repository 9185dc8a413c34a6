#ifndef HLOGPU_RUNTIME_TENSOR_H
#define HLOGPU_RUNTIME_TENSOR_H

#include "HloGpu/Runtime/Plan.h"

#include <span>

namespace hlogpu::runtime {

struct ElementType {
  enum Kind : uint8_t { Token, Pred, Signed, Unsigned, Float, Complex };

  /// XLA's spelling.
  std::string_view name;
  Kind kind;
  /// The room that an element takes in a buffer. Narrow ones share a byte, low bits first.
  unsigned bits;

  /// Throws if there is no such type.
  static const ElementType &get(std::string_view name);
  static std::span<const ElementType> getAll();
};

/// Throws if a dimension is negative, or the tensor too large for any machine.
uint64_t countElements(std::span<const int64_t> dims);

/// The room for the elements, which is also the offset of a bounded tensor's sizes.
uint64_t getDataBytes(const TensorT &tensor);

/// What `tensor.bytes` must be.
uint64_t getBufferBytes(const TensorT &tensor);

uint64_t getOffsetBytes(const ViewT &view);
/// The bytes of all its elements.
uint64_t getDenseBytes(const ViewT &view);

/// XLA's notation, such as `f32[<=2,4]`.
std::string toString(const TensorT &tensor);

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_TENSOR_H
