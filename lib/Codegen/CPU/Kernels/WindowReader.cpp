//===- WindowReader.cpp - Reading windows without copying their padding ---===//

#include "WindowReader.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

WindowReader::WindowReader(TensorBuilder &b, Value buffer, const Halo &halo)
    : b(b), buffer(buffer), haloValue(halo.value),
      haloBefore(halo.getSizesBefore(b)) {}

Sizes WindowReader::getIndices(ArrayRef<Value> position) {
  Sizes indices(position);
  for (auto [index, before] : llvm::zip_equal(indices, haloBefore))
    if (before)
      index = b.sub(index, before);
  return indices;
}

Value WindowReader::isInside(ArrayRef<Value> position) {
  Value inside = b.boolean(true);
  for (auto [dim, index, before] :
       llvm::enumerate(getIndices(position), haloBefore))
    if (before)
      inside =
          b.both(b.isWithin(index, b.createOrFold<memref::DimOp>(buffer, dim)),
                 inside);
  return inside;
}

void WindowReader::forWindow(ArrayRef<Value> first, ArrayRef<Value> last,
                             function_ref<void()> body, Value isWhole) {
  mayBeOutside = false;
  if (!haloValue && !isWhole)
    return body();
  Value startsInside = isInside(first);
  if (isWhole)
    startsInside = b.both(startsInside, isWhole);
  auto isInterior = scf::IfOp::create(b, b.both(startsInside, isInside(last)),
                                      /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(isInterior.thenBlock());
  body();
  mayBeOutside = true;
  b.setInsertionPointToStart(isInterior.elseBlock());
  body();
  mayBeOutside = false;
}

Value WindowReader::read(ArrayRef<Value> position, int64_t width) {
  auto type = VectorType::get(width, getElementTypeOrSelf(buffer));
  auto load = [&]() -> Value {
    return vector::LoadOp::create(b, type, buffer, getIndices(position));
  };
  if (!mayBeOutside || !haloValue)
    return load();
  Value padding = b.createOrFold<vector::BroadcastOp>(type, haloValue);
  return b.valueIf(isInside(position), load, padding);
}
