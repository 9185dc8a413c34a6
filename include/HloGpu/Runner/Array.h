#ifndef HLOGPU_RUNNER_ARRAY_H
#define HLOGPU_RUNNER_ARRAY_H

#include "HloGpu/Runtime/Device.h"
#include "HloGpu/Runtime/Tensor.h"

namespace llvm {
class raw_ostream;
struct fltSemantics;
} // namespace llvm

namespace hlogpu::runner {

using runtime::ElementType;
using Dims = std::vector<int64_t>;

/// A tensor on the host as NumPy holds it: row-major in logical order, at its run-time size, and
/// with a whole byte for each narrower element. Copies share their data.
struct Array {
  /// The elements are not initialised.
  Array(const ElementType &type, Dims dims);

  uint64_t getElementBytes() const { return (type->bits + 7) / 8; }
  uint64_t getCount() const { return runtime::countElements(dims); }
  uint64_t getBytes() const { return getCount() * getElementBytes(); }
  /// Such as `f32[2,4]`.
  std::string describe() const;

  const ElementType *type;
  Dims dims;
  std::shared_ptr<std::byte> data;
};

/// The array whose dimension `i` is dimension `order[i]` of the given one.
Array transpose(const Array &array, const std::vector<int32_t> &order);

/// Throws unless the array has the tensor's type and shape, or stays within its bounds.
void checkFit(const Array &array, const runtime::TensorT &tensor);

/// Lays `array` out in device memory as `tensor` demands; padding is poisoned.
runtime::Memory upload(const Array &array, const runtime::TensorT &tensor, runtime::Device &device);

/// The opposite of `upload`.
Array download(const std::byte *buffer, const runtime::TensorT &tensor, runtime::Device &device);

/// Reads the contents of a .npy file. NumPy does not record which type its raw records have, so
/// `expected` settles that. Throws if the file is malformed.
Array parseNpy(std::string_view file, const ElementType &expected);
Dims parseNpyShape(std::string_view file);

void writeNpy(const Array &array, llvm::raw_ostream &stream);

/// An array's elements as real numbers. A complex element is two of them.
class Numbers {
public:
  explicit Numbers(Array array);

  uint64_t size() const { return count; }
  uint64_t getBits(uint64_t index) const;
  double operator[](uint64_t index) const;
  /// Exact, also for integers that a double cannot hold.
  std::string toString(uint64_t index) const;
  /// For floats only; rounds to the nearest.
  void set(uint64_t index, double value);

  /// The format of a float, or of the parts of a complex number. Null for integers.
  const llvm::fltSemantics *const format;
  /// The room that one number takes.
  const unsigned bytes;

private:
  int64_t getSigned(uint64_t index) const;

  Array array;
  uint64_t count;
  /// The value of every bit pattern of a float of up to 16 bits.
  const float *table = nullptr;
};

/// Floats from N(0, 1), and integers from [0, 2^30) cut to their type. The same for each `seed`.
Array makeRandomArray(const ElementType &type, const Dims &dims, uint64_t seed);

/// A copy in which each float has moved at random, by up to `fraction` of its value.
Array perturb(const Array &array, double fraction, uint64_t seed);

/// One line with the type, the first elements and the range.
std::string summarize(const Array &array);

} // namespace hlogpu::runner

#endif // HLOGPU_RUNNER_ARRAY_H
