#ifndef HLOGPU_TRANSFORMS_HLO_BOUNDS_BOUNDARY_H
#define HLOGPU_TRANSFORMS_HLO_BOUNDS_BOUNDARY_H

#include "Padded.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

namespace hlogpu::bounds {

/// XLA's buffer for a bounded tensor: room for the bounds, the live elements packed in physical
/// order, and then an `i32` for each logical dimension. It is cut into words that are as wide as
/// the elements wherever its length allows, so that accesses keep their width.
class Boundary {
public:
  Boundary(Builder &b, mlir::RankedTensorType type)
      : b(b), type(type), order(llvm::reverse(hlo::getLayout(type))),
        element(type.getElementType().isInteger(1) ? b.getI8Type() : type.getElementType()),
        count(llvm::product_of(hlo::getBoundedSizes(type))) {
    int64_t bits = hlo::getBitWidth(element), part = hlo::getBitWidth(hlo::getRealType(element));
    int64_t wordBits = std::gcd(std::max<int64_t>(part, 8), 32 * type.getRank());
    word = b.getIntegerType(wordBits);
    dataWords = llvm::divideCeilSigned(count * bits, wordBits);
    room = dataWords * wordBits / bits;
    sizeWords = 32 * type.getRank() / wordBits;
  }

  mlir::Type getType() const { return mlir::RankedTensorType::get(dataWords + sizeWords, word); }

  Padded read(Array buffer, Rules &rules) const {
    Array given = buffer.slice(0, dataWords, dataWords + sizeWords)
                      .reinterpret(mlir::RankedTensorType::get(type.getRank(), b.getI32Type()));
    llvm::SmallVector<int64_t> bounds = hlo::getBoundedSizes(type);
    Sizes sizes(bounds.size());
    for (int64_t dim : llvm::seq(type.getRank()))
      if (type.isDynamicDim(dim))
        sizes[dim] = rules.checkSize(given.at(0, dim), dim, bounds[dim]);
    Array flat =
        buffer.slice(0, 0, dataWords).reinterpret(mlir::RankedTensorType::get(room, element));
    Padded physical =
        Padded::unpack(flat.slice(0, 0, count).convert(type.getElementType()),
                       mlir::applyPermutation(bounds, order), mlir::applyPermutation(sizes, order));
    return {physical.data.transpose(mlir::invertPermutationVector(order)), sizes};
  }

  Array write(const Padded &x) const {
    Padded physical = x.transposed(order);
    bool scatters = word.getIntOrFloatBitWidth() == hlo::getBitWidth(type.getElementType()) &&
                    physical.isBetterScattered();
    llvm::SmallVector<Array> pieces{scatters ? getUnwritten(b, dataWords, word)
                                             : toWords(physical)};
    Array sizes = array::stack(llvm::map_to_vector(llvm::seq(x.getRank()), [&](int64_t dim) {
                    return x.getSize(dim);
                  })).reinterpret(mlir::RankedTensorType::get(sizeWords, word));
    // Pieces of one element all go to the same thread.
    for (int64_t number : llvm::seq(sizeWords))
      pieces.push_back(sizes.slice(0, number, number + 1));
    Array buffer = array::concatenate(pieces, 0);
    return scatters ? physical.scatterInto(buffer) : buffer;
  }

private:
  Array toWords(const Padded &physical) const {
    Array flat = physical.pack().convert(element);
    if (room > count)
      flat = array::concatenate({flat, array::full(b, room - count, element, 0)}, 0);
    return flat.reinterpret(mlir::RankedTensorType::get(dataWords, word));
  }

  Builder &b;
  mlir::RankedTensorType type;
  llvm::SmallVector<int64_t> order;
  /// As it lies in memory.
  mlir::Type element, word;
  /// The elements, and how many would fit: one more where a byte is left half full.
  int64_t count, room;
  int64_t dataWords, sizeWords;
};

} // namespace hlogpu::bounds

#endif // HLOGPU_TRANSFORMS_HLO_BOUNDS_BOUNDARY_H
