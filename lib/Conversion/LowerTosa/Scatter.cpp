//===- Scatter.cpp - TOSA's scatter, as a lookup --------------------------===//

#include "Steps.h"

using namespace mlir;
using namespace mlir::qops;

/// Upstream's loop would be a launch for each row on a GPU. Here each row of
/// the result finds the row that is written to it.
void qops::lowerScatter(tosa::ScatterOp op) {
  TensorBuilder b(op.getLoc(), op);
  Value table = op.getValuesIn(), rows = op.getInput();
  Sizes sizes = b.sizes(table);
  Indices d = b.loops(3);
  Value writers = b.reduce(
      Access{op.getIndices(), {d[0], d[2]}},
      b.each(b.fill({sizes[0], sizes[1]}, b.i32(-1))), [&](ValueRange v) {
        Value isHit = b.equal(v[0], b.convert(b.position(1), v[0].getType()));
        Value writer = b.convert(b.position(2), b.getI32Type());
        return b.max(v[1], b.select(isHit, writer, b.i32(-1)));
      });
  auto write = [&] {
    return b.map(sizes, getElementTypeOrSelf(table),
                 {b.each(table), b.each(writers)}, [&](ValueRange v) {
                   Value writer = b.toIndex(b.max(v[1], b.i32(0)));
                   Value written =
                       b.extract(rows, {b.position(0), writer, b.position(2)});
                   return b.select(b.less(v[1], b.i32(0)), v[0], written);
                 });
  };
  replaceTosaOp(op,
                b.valueIf(b.less(b.index(0), b.size(rows, 1)), write, table));
}
