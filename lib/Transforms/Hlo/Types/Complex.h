// Complex arithmetic on pairs of real tensors.

#ifndef HLOGPU_TRANSFORMS_HLO_TYPES_COMPLEX_H
#define HLOGPU_TRANSFORMS_HLO_TYPES_COMPLEX_H

#include "HloGpu/Transforms/ArrayBuilder.h"

namespace hlogpu::array {

struct Complex {
  Array re, im;

  Complex convert(mlir::Type part) const { return {re.convert(part), im.convert(part)}; }
};

Complex operator*(const Complex &x, const Complex &y);
Complex select(Array condition, const Complex &yes, const Complex &no);
Array abs(const Complex &z);

/// The order is that of the real parts, and where they are equal, of the imaginary ones.
Array compare(hlo::ComparisonDirection direction, const Complex &x, const Complex &y);

/// The function that `op` names, from one or two operands; nothing if it names no analytic
/// function. Branch cuts are those of C99.
std::optional<Complex> applyFunction(mlir::Operation *op, const Complex &x, const Complex &y);

} // namespace hlogpu::array

#endif // HLOGPU_TRANSFORMS_HLO_TYPES_COMPLEX_H
