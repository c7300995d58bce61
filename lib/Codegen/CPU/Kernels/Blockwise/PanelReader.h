//===- PanelReader.h - The operands of a blocked product --------*- C++ -*-===//
//
// What the kernels on vectors and on AMX tiles both do with a block.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_PANELREADER_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_PANELREADER_H

#include "BlockwiseSchedule.h"
#include "Codegen/Common/BlockWords.h"

namespace mlir::qops {

/// One vector for each part of a panel's columns.
using Vectors = SmallVector<Value>;

class PanelReader {
public:
  /// For `dot`, in panel `panel` and the rows from `firstRow` on.
  PanelReader(TensorBuilder &b, qkernel::BlockContractOp op,
              const BlockwiseSchedule &schedule, const DotInstruction &dot,
              Value panel, Value firstRow);

  /// The rows of the input from the first on, as a flat buffer.
  Value getInput() const { return input; }

  /// Prefetches as many weights as a block has, well ahead of `block`.
  void prefetch(Value block);

  /// The `word`th words of the columns in `block`.
  Vectors loadWords(Value block, Value word);

  /// The operand of the instruction for step `field` of `words`. Floats are
  /// centered on `zeros`.
  Value unpack(Value words, int64_t field, Value zeros);

  /// The values that `unpack` gives for zero, if it did not center them.
  Vectors loadZeros(Value block);

  /// What the sums of `block` start from, in the `row`th of our rows.
  Vectors startSums(Value block, Value row, ArrayRef<Value> zeros);

  Vectors loadScales(Value block);

  /// `totals` of that row, plus its scaled `sums`.
  Vectors addBlock(Value block, Value row, ArrayRef<Value> sums,
                   ArrayRef<Value> scales, ArrayRef<Value> totals);

  Vectors loadInitial();
  void store(Value row, ArrayRef<Value> totals);

private:
  /// The bytes are signed, and the codes have 8 bits, so they lose 128.
  bool flipsSign() const;
  VectorType getVectorType(Type element) const;
  Vectors loadColumns(Value buffer, Value line);
  Value loadForRow(Value buffer, Value row, Value block);
  Value getMask(int64_t vector);

  TensorBuilder &b;
  mutable qkernel::BlockContractOp op;
  const BlockwiseSchedule &schedule;
  const DotInstruction &dot;
  WordOrder order;
  int64_t wordsPerBlock;
  Value firstBlock, firstColumn;
  Value input, inputScales, offsets, weights, scales, zeroPoints, output;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_PANELREADER_H
