// Arrays, and their way into and out of a program's buffers.

#include "HloGpu/Runner/Array.h"

#include <algorithm>
#include <cstring>
#include <numeric>

using namespace hlogpu::runtime;

namespace hlogpu::runner {
namespace {

/// The logical dimension at each physical place, slowest first.
std::vector<int32_t> getPhysicalOrder(const TensorT &tensor) {
  std::vector<int32_t> order(tensor.minor_to_major.rbegin(), tensor.minor_to_major.rend());
  if (order.empty()) {
    order.resize(tensor.dims.size());
    std::iota(order.begin(), order.end(), 0);
  }
  return order;
}

Dims permute(const Dims &values, const std::vector<int32_t> &order) {
  Dims permuted;
  for (int32_t dim : order)
    permuted.push_back(values[dim]);
  return permuted;
}

bool fits(const Dims &dims, const TensorT &tensor) {
  if (dims.size() != tensor.dims.size())
    return false;
  for (int32_t i = 0; i < std::ssize(dims); ++i) {
    bool isBounded = std::ranges::count(tensor.bounded_dims, i);
    if (dims[i] > tensor.dims[i] || dims[i] < (isBounded ? 0 : tensor.dims[i]))
      return false;
  }
  return true;
}

bool isPacked(const ElementType &type) { return type.bits % 8 != 0; }

uint64_t getPackedBytes(const Array &array) {
  return (array.getCount() * array.type->bits + 7) / 8;
}

/// 0x01 0x02 0x03 is 0x21 0x03 when packed to 4 bits.
void pack(const std::byte *source, std::byte *target, uint64_t count, unsigned bits) {
  std::fill_n(target, (count * bits + 7) / 8, std::byte{0});
  for (uint64_t i = 0; i < count; ++i)
    target[i * bits / 8] |= (source[i] & std::byte((1 << bits) - 1)) << (i * bits % 8);
}

void unpackInPlace(std::byte *data, uint64_t count, unsigned bits) {
  for (uint64_t i = count; i-- > 0;)
    data[i] = (data[i * bits / 8] >> (i * bits % 8)) & std::byte((1 << bits) - 1);
}

template <size_t Bytes>
void gather(std::byte *target, const std::byte *source, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(target + i * Bytes, source + i * stride, Bytes);
}

} // namespace

Array::Array(const ElementType &type, Dims dims)
    : type(&type), dims(std::move(dims)), data(getHostDevice()->allocate(getBytes())) {}

std::string Array::describe() const {
  TensorT tensor;
  tensor.element_type = type->name;
  tensor.dims = dims;
  return toString(tensor);
}

Array transpose(const Array &array, const std::vector<int32_t> &order) {
  if (std::ranges::is_sorted(order))
    return array;
  Array result(*array.type, permute(array.dims, order));
  if (!result.getBytes())
    return result;

  auto bytes = int64_t(array.getElementBytes());
  Dims strides(order.size());
  std::exclusive_scan(array.dims.rbegin(), array.dims.rend(), strides.rbegin(), bytes,
                      std::multiplies());
  strides = permute(strides, order);
  auto *gatherRow = std::array{gather<1>, gather<2>, gather<4>, gather<8>,
                               gather<16>}[std::countr_zero(uint64_t(bytes))];

  int64_t length = result.dims.back(), offset = 0;
  Dims position(order.size());
  for (std::byte *row = result.data.get(), *end = row + result.getBytes(); row != end;
       row += length * bytes) {
    gatherRow(row, array.data.get() + offset, length, strides.back());
    for (size_t dim = order.size() - 1; dim-- > 0;) {
      offset += strides[dim];
      if (++position[dim] < result.dims[dim])
        break;
      offset -= strides[dim] * std::exchange(position[dim], 0);
    }
  }
  return result;
}

void checkFit(const Array &array, const TensorT &tensor) {
  if (array.type->name != tensor.element_type || !fits(array.dims, tensor))
    fail("the array is ", array.describe(), ", expected ", toString(tensor));
}

Memory upload(const Array &array, const TensorT &tensor, Device &device) {
  checkFit(array, tensor);
  Array physical = transpose(array, getPhysicalOrder(tensor));
  if (isPacked(*array.type) || !tensor.bounded_dims.empty()) {
    Array buffer(ElementType::get("u8"), {int64_t(tensor.bytes)});
    std::byte *bytes = buffer.data.get();
    std::fill_n(bytes, tensor.bytes, kPoison);
    if (isPacked(*array.type))
      pack(physical.data.get(), bytes, array.getCount(), array.type->bits);
    else
      std::copy_n(physical.data.get(), array.getBytes(), bytes);
    std::vector<int32_t> sizes(array.dims.begin(), array.dims.end());
    if (!tensor.bounded_dims.empty())
      std::ranges::copy(std::as_bytes(std::span(sizes)), bytes + getDataBytes(tensor));
    physical = buffer;
  }

  Memory memory = device.allocate(tensor.bytes);
  device.copy(memory.get(), physical.data.get(), tensor.bytes, nullptr);
  device.wait(nullptr);
  return memory;
}

Array download(const std::byte *buffer, const TensorT &tensor, Device &device) {
  Dims dims = tensor.dims;
  if (!tensor.bounded_dims.empty()) {
    std::vector<int32_t> sizes(dims.size());
    device.copy(sizes.data(), buffer + getDataBytes(tensor), std::span(sizes).size_bytes(),
                nullptr);
    device.wait(nullptr);
    dims.assign(sizes.begin(), sizes.end());
    if (!fits(dims, tensor)) {
      TensorT found;
      found.dims = dims;
      fail("the result ", toString(tensor), " came back with the sizes ", toString(found));
    }
  }

  std::vector<int32_t> order = getPhysicalOrder(tensor), inverse(order.size());
  Array physical(ElementType::get(tensor.element_type), permute(dims, order));
  device.copy(physical.data.get(), buffer, getPackedBytes(physical), nullptr);
  device.wait(nullptr);
  if (isPacked(*physical.type))
    unpackInPlace(physical.data.get(), physical.getCount(), physical.type->bits);
  for (int32_t place = 0; int32_t dim : order)
    inverse[dim] = place++;
  return transpose(physical, inverse);
}

} // namespace hlogpu::runner
