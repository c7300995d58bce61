//===- BlockPanels.h - Packing blocked weights at compile time --*- C++ -*-===//
//
// Writes the layout `words` of the kernel dialect.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_PACKING_BLOCKPANELS_H
#define QOPS_PACKING_BLOCKPANELS_H

#include <cstdint>

namespace mlir::qops {

/// A matrix with a row of `length` elements for each of `columns`.
struct ColumnMatrix {
  const char *data;
  int64_t columns, length, elementBytes;
};

/// Writes `matrix` as `[panel][element][column]`, with `width` columns in each
/// panel. Spare columns hold zeros.
void transposeIntoPanels(const ColumnMatrix &matrix, int64_t width,
                         char *panels);

/// The order of the codes in a 32-bit word.
struct WordOrder {
  int64_t countCodes() const { return 32 / bits; }

  /// The bit at which the `code`th of a word starts.
  int64_t getShift(int64_t code) const {
    return code % depth * (32 / depth) + code / depth * bits;
  }

  /// The bits that make signed codes unsigned.
  uint32_t getSignBits() const {
    return UINT32_MAX / ((1U << bits) - 1) << (bits - 1);
  }

  int64_t bits, depth;
};

/// Puts the codes of `count` words, which have them from the low bits up, in
/// `order`, and makes them unsigned.
void reorderWords(char *words, int64_t count, WordOrder order, bool isSigned);

} // namespace mlir::qops

#endif // QOPS_PACKING_BLOCKPANELS_H
