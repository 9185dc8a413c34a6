#include "HloGpu/Runtime/Tensor.h"

#include <algorithm>

namespace hlogpu::runtime {

std::span<const ElementType> ElementType::getAll() {
  static constexpr ElementType kTypes[] = {
      {"token", Token, 0},      {"pred", Pred, 8},      {"s2", Signed, 2},
      {"s4", Signed, 4},        {"s8", Signed, 8},      {"s16", Signed, 16},
      {"s32", Signed, 32},      {"s64", Signed, 64},    {"u2", Unsigned, 2},
      {"u4", Unsigned, 4},      {"u8", Unsigned, 8},    {"u16", Unsigned, 16},
      {"u32", Unsigned, 32},    {"u64", Unsigned, 64},  {"f16", Float, 16},
      {"bf16", Float, 16},      {"f32", Float, 32},     {"f64", Float, 64},
      {"c64", Complex, 64},     {"c128", Complex, 128}, {"f4e2m1fn", Float, 4},
      {"f8e3m4", Float, 8},     {"f8e4m3", Float, 8},   {"f8e4m3fn", Float, 8},
      {"f8e4m3fnuz", Float, 8}, {"f8e5m2", Float, 8},   {"f8e4m3b11fnuz", Float, 8},
      {"f8e5m2fnuz", Float, 8}, {"f8e8m0fnu", Float, 8}};
  return kTypes;
}

const ElementType &ElementType::get(std::string_view name) {
  for (const ElementType &type : getAll())
    if (type.name == name)
      return type;
  fail("unknown element type '", name, "'");
}

uint64_t countElements(std::span<const int64_t> dims) {
  // Leaves room to multiply by the bits of any element.
  constexpr uint64_t kLimit = uint64_t(1) << 56;
  uint64_t count = std::ranges::count(dims, 0) ? 0 : 1;
  for (int64_t dim : dims) {
    if (dim < 0)
      fail("a dimension has the negative size ", dim);
    if (__builtin_mul_overflow(count, dim, &count) || count > kLimit)
      fail("a tensor has more than 2^56 elements");
  }
  return count;
}

uint64_t getDataBytes(const TensorT &tensor) {
  return (countElements(tensor.dims) * ElementType::get(tensor.element_type).bits + 7) / 8;
}

uint64_t getBufferBytes(const TensorT &tensor) {
  uint64_t sizes = tensor.bounded_dims.empty() ? 0 : tensor.dims.size();
  return getDataBytes(tensor) + sizes * sizeof(int32_t);
}

uint64_t getDenseBytes(const ViewT &view) {
  uint64_t bytes = ElementType::get(view.element_type).bits / 8;
  for (int64_t size : view.sizes)
    bytes *= size;
  return bytes;
}

uint64_t getOffsetBytes(const ViewT &view) {
  return view.offset * ElementType::get(view.element_type).bits / 8;
}

std::string toString(const TensorT &tensor) {
  std::string text = tensor.element_type + "[";
  for (int i = 0; i < std::ssize(tensor.dims); ++i)
    text += concat(i ? "," : "", std::ranges::count(tensor.bounded_dims, i) ? "<=" : "",
                   tensor.dims[i]);
  return text + "]";
}

} // namespace hlogpu::runtime
