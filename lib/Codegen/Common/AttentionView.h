//===- AttentionView.h - What the kernels of attention share ----*- C++ -*-===//
//
// A *group* is one head of keys in one sample, with all the queries that read
// it. Those are its *rows*, numbered so that a tile of them spans few positions
// and so hides few keys. For three heads in a group:
//
//   row      0 1 2 3 4 5 6
//   query    0 0 0 1 1 1 2
//   head     0 1 2 0 1 2 0
//
// With many rows, a task takes a tile of them through every block of keys. With
// few, a task takes one block, and a second kernel merges their *partials*.
// Either way each step is the formula's, so the bits are the same.
//
// The steps take an `f32` or a vector of them.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_COMMON_ATTENTIONVIEW_H
#define QOPS_LIB_CODEGEN_COMMON_ATTENTIONVIEW_H

#include "qops/Builders/TensorBuilder.h"
#include "qops/Dialect/IR/Attention.h"
#include "qops/Dialect/Kernel/Ops.h"

namespace mlir::qops {

struct AttentionGroup {
  Value sample, head;
  /// The sample's number of keys, and the position of its first query.
  Value length, offset;
};

struct AttentionRow {
  Value number, head, query;
};

/// The keys from `first` up to `end`.
struct KeyRange {
  Value first, end;
};

/// `m` and `l` in the formula.
struct SoftmaxState {
  Value largest, total;
};

/// The state after a merge, and the factors of the old sums and of the block's.
struct SoftmaxMerge {
  SoftmaxState state;
  Value kept, added;
};

/// A `qkernel.attention` on buffers.
class AttentionView : public Attention {
public:
  AttentionView(TensorBuilder &b, qkernel::AttentionOp op);

  /// Emits `few` for up to `most` rows in a group, and `many` for more. `few`
  /// gets room for the partials, each of `width` floats that end in its state.
  void chooseByRows(int64_t most, int64_t width, function_ref<void(Value)> few,
                    function_ref<void()> many);

  AttentionGroup readGroup(Value sample, Value head);

  /// A row past the last is the last again.
  AttentionRow getRow(const AttentionGroup &group, Value number);

  /// The keys that `row` may see, whatever the mask says.
  KeyRange getRange(const AttentionGroup &group, const AttentionRow &row);

  /// The keys that any of `count` rows from `firstRow` may see.
  KeyRange getRange(const AttentionGroup &group, Value firstRow, int64_t count);

  /// Whether `range` has a key in the block that begins at `start`.
  Value meetsBlock(const KeyRange &range, Value start);

  /// The start of the first block that `range` meets, or else its end.
  Value getFirstBlock(const KeyRange &range);

  /// `key`, or the sample's last if it is past that.
  Value clampKey(const AttentionGroup &group, Value key);

  // These give and take `f32`: a vector of `lanes`, or with none a scalar.
  Value loadQuery(const AttentionGroup &group, const AttentionRow &row,
                  Value feature, int64_t lanes);
  Value loadKeyed(const Heads &keysOrValues, const AttentionGroup &group,
                  Value key, Value feature, int64_t lanes);
  Value loadMask(const AttentionGroup &group, const AttentionRow &row,
                 Value key, int64_t lanes);
  void storeResult(const AttentionGroup &group, const AttentionRow &row,
                   Value feature, Value reals);

  /// `penalty` is the mask's element, or null.
  Value getScore(Value dot, Value penalty);
  /// `score`, or that of a hidden key.
  Value hideUnless(Value isSeen, Value score);
  /// Ignores a `score` that is NaN.
  Value getLarger(Value largest, Value score);
  Value getWeight(Value score, Value largest);
  /// `sum + weight * x`, where a weight of 0 ignores even a NaN.
  Value addWeighted(Value weight, Value x, Value sum);
  SoftmaxState startSoftmax(const AttentionRow &row);
  SoftmaxMerge merge(const SoftmaxState &state, const SoftmaxState &block);
  Value normalize(Value weighted, Value total);

  Sizes getPartialIndex(const AttentionGroup &group, const AttentionRow &row,
                        Value block, Value feature);
  void storePartialState(Value partials, const AttentionGroup &group,
                         const AttentionRow &row, Value block,
                         const SoftmaxState &state);
  /// Writes `lanes` features of the result for `row`, or with none a single
  /// one.
  void mergePartials(Value partials, const AttentionGroup &group,
                     const AttentionRow &row, Value feature, int64_t lanes);

  /// The scalar `value`, repeated to the type of `model`.
  Value spread(Value value, Value model);

  TensorBuilder &b;
  Value batch, keyHeads, queryCount, keyCount, rowCount, blockCount;

private:
  Value loadBroadcast(Value buffer, Sizes index, int64_t lanes);
  Value loadReal(const Heads &heads, const Sizes &index, int64_t lanes);
};

/// Gives each attention in `root` that has no schedule the one from `choose`.
/// Fails if one has a schedule for another target.
LogicalResult scheduleAttentions(
    Operation *root, StringRef target,
    function_ref<qkernel::AttentionTileAttr(const Attention &)> choose);

/// Replaces each attention in `root` by what `emit` makes of it. That reports a
/// schedule that it cannot follow.
LogicalResult replaceAttentions(
    Operation *root,
    function_ref<LogicalResult(TensorBuilder &, qkernel::AttentionOp)> emit);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_ATTENTIONVIEW_H
