//===- ByteGathers.cpp - Lookups in a table of 256 bytes ------------------===//

#include "ByteGathers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Builders/ScalarBuilder.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::isByteTable(Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  return type && type.getShape().equals(kByteTableSize) &&
         type.getElementType().isSignlessInteger(8) &&
         type.isLastDimUnitStride();
}

/// The table and the vector of indices, if `element` is the table's entry for
/// one `lane` of those; else nulls.
static std::pair<Value, Value> matchLookup(Value element, int64_t lane) {
  auto load = element.getDefiningOp<memref::LoadOp>();
  if (!load || !isByteTable(load.getMemRef()))
    return {};
  auto index = load.getIndices().front().getDefiningOp<vector::ExtractOp>();
  if (!index || !index.getStaticPosition().equals(lane))
    return {};
  return {load.getMemRef(), index.getSource()};
}

void qops::formByteGathers(Operation *root) {
  root->walk([](vector::FromElementsOp op) {
    std::pair<Value, Value> lookup = matchLookup(op.getElements().front(), 0);
    auto [table, indices] = lookup;
    VectorType type = op.getType();
    if (!table ||
        cast<VectorType>(indices.getType()).getShape() != type.getShape() ||
        llvm::any_of(llvm::enumerate(op.getElements()), [&](auto element) {
          return matchLookup(element.value(), element.index()) != lookup;
        }))
      return;
    ScalarBuilder b(op.getLoc(), op);
    Value all = b.constant(type.clone(b.getI1Type()), 1);
    Value gathered = vector::GatherOp::create(
        b, type, table, b.index(0), indices, all, b.constant(type, 0));
    op.replaceAllUsesWith(gathered);
    op.erase();
  });
}
