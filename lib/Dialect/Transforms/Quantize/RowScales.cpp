//===- RowScales.cpp - A scale for each row of an FC's input --------------===//

#include "RowScales.h"

#include "Dialect/Transforms/Rewriting.h"
#include "Scope.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::canTakeRowScales(OpOperand &operand) {
  Operation *op = operand.getOwner();
  return operand.getOperandNumber() == 0 && isa<WeightedOpInterface>(op) &&
         !isa<ConvOpInterface>(op) && isWeights(op->getOpOperand(1)) &&
         cast<ShapedType>(operand.get().getType()).getRank() > 1;
}

static SmallVector<Value> getSizeValues(ImplicitLocOpBuilder &b, Value tensor) {
  return getValueOrCreateConstantIndexOp(
      b, b.getLoc(), tensor::getMixedSizes(b, b.getLoc(), tensor));
}

/// The shape operand of a reshape to `sizes`.
static Value createShape(ImplicitLocOpBuilder &b, ArrayRef<Value> sizes) {
  return tensor::FromElementsOp::create(
      b, llvm::map_to_vector(sizes, [&](Value size) {
        return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), size);
      }));
}

/// `tensor` with all dimensions but the last merged into one.
static Value flattenRows(ImplicitLocOpBuilder &b, Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  ArrayRef<int64_t> rows = type.getShape().drop_back();
  RankedTensorType matrix =
      type.clone({ShapedType::isStaticShape(rows) ? llvm::product_of(rows)
                                                  : ShapedType::kDynamic,
                  type.getShape().back()});
  Value shape;
  if (!isReshapeTarget(matrix)) {
    SmallVector<Value> sizes = getSizeValues(b, tensor);
    Value count = sizes.front();
    for (Value size : ArrayRef(sizes).drop_front().drop_back())
      count = b.createOrFold<arith::MulIOp>(count, size);
    shape = createShape(b, {count, sizes.back()});
  }
  return ReshapeOp::create(b, matrix, tensor, shape);
}

/// `op` now reads the flattened rows of `input`. Gives it a flat result, and
/// its users the shape that they had.
static void restoreRows(WeightedOpInterface op, Value input) {
  Value result = op->getResult(0);
  RankedTensorType type = op.getResultType();
  ArrayRef<int64_t> rows =
      cast<ShapedType>(input.getType()).getShape().drop_back();
  ArrayRef<int64_t> columns = type.getShape().drop_front(rows.size());
  SmallVector<int64_t> flat = {op.getInput().getType().getDimSize(0)};
  llvm::append_range(flat, columns);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  result.setType(type.clone(flat));

  ImplicitLocOpBuilder b(UnknownLoc::get(op.getContext()), op.getContext());
  b.setInsertionPointAfter(op);
  Value shape;
  if (!isReshapeTarget(type) ||
      type.getShape().take_front(rows.size()) != rows ||
      ShapedType::isDynamicShape(columns)) {
    SmallVector<Value> sizes = getSizeValues(b, input);
    sizes.pop_back();
    if (!columns.empty())
      sizes.push_back(b.createOrFold<tensor::DimOp>(result, 1));
    shape = createShape(b, sizes);
  }
  Value restored = ReshapeOp::create(b, type, result, shape);
  for (OpOperand *use : uses)
    use->set(restored);
}

void qops::useRowScales(QuantizeOp op) {
  Value input = op.getInput();
  int64_t rank = op.getType().getRank();
  // By axis; that of the flattened input is -1.
  llvm::SmallDenseMap<int64_t, Value> quantized;
  for (Operation *user : llvm::to_vector(op->getUsers())) {
    auto layer = cast<WeightedOpInterface>(user);
    // Batched weights broadcast against the input's leading dimensions, so
    // those cannot be flattened. The axis is then the input's first dimension
    // if the weights lack it, and otherwise its rows.
    int64_t weightRank = layer.getWeights().getType().getRank();
    bool flattens = rank > 2 && weightRank <= 2;
    int64_t axis = flattens || rank > weightRank ? 0 : rank - 2;
    Value &rows = quantized[flattens ? -1 : axis];
    if (!rows) {
      ImplicitLocOpBuilder b(UnknownLoc::get(op.getContext()), op);
      Value source = flattens ? flattenRows(b, input) : input;
      Type element = DynamicType::get(op.getContext(), Storage::U8, axis);
      rows = QuantizeOp::create(
          b, op.getLoc(),
          cast<RankedTensorType>(source.getType()).clone(element), source,
          /*scale=*/Value(), /*zero_point=*/Value());
    }
    layer->setOperand(0, rows);
    if (flattens)
      restoreRows(layer, input);
  }
  op.erase();
}

bool qops::isRowReshape(Operation *op) {
  if (!isa_and_present<ReshapeOp>(op) || !isa<UnknownLoc>(op->getLoc()))
    return false;
  if (auto layer = op->getOperand(0).getDefiningOp<WeightedOpInterface>();
      layer && getQuantizedAxis(layer.getInput().getType()))
    return true;
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isa<QuantizeOp>(user) &&
           getQuantizedAxis(user->getResult(0).getType());
  });
}
