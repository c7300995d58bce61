//===- BlockPanels.cpp - Packing blocked weights at compile time ----------===//

#include "qops/Packing/BlockPanels.h"

#include <algorithm>
#include <cstring>

using namespace mlir::qops;

template <int64_t kBytes>
static void transposeElements(const ColumnMatrix &matrix, int64_t width,
                              char *panels) {
  for (int64_t first = 0; first < matrix.columns; first += width) {
    int64_t count = std::min(width, matrix.columns - first);
    for (int64_t i = 0; i < matrix.length; ++i, panels += width * kBytes) {
      for (int64_t n = 0; n < count; ++n)
        std::memcpy(panels + n * kBytes,
                    matrix.data + ((first + n) * matrix.length + i) * kBytes,
                    kBytes);
      std::fill(panels + count * kBytes, panels + width * kBytes, 0);
    }
  }
}

void mlir::qops::transposeIntoPanels(const ColumnMatrix &matrix, int64_t width,
                                     char *panels) {
  if (matrix.elementBytes == 4)
    transposeElements<4>(matrix, width, panels);
  else if (matrix.elementBytes == 2)
    transposeElements<2>(matrix, width, panels);
  else
    transposeElements<1>(matrix, width, panels);
}

void mlir::qops::reorderWords(char *words, int64_t count, WordOrder order,
                              bool isSigned) {
  // What each value of each of a word's bytes adds to the new word.
  uint32_t moved[4][256] = {};
  for (int64_t code = 0; code < order.countCodes(); ++code) {
    int64_t bit = code * order.bits;
    for (uint32_t byte = 0; byte < 256; ++byte)
      moved[bit / 8][byte] |= (byte >> bit % 8 & ((1U << order.bits) - 1))
                              << order.getShift(code);
  }
  uint32_t signs = isSigned ? order.getSignBits() : 0;
  for (char *word = words; word != words + 4 * count; word += 4) {
    uint32_t result = signs;
    for (int i = 0; i < 4; ++i)
      result ^= moved[i][static_cast<uint8_t>(word[i])];
    std::memcpy(word, &result, sizeof(result));
  }
}
