//===- PackSubChannel.cpp - Upstream's sub-channel type to blocks ---------===//
//
//   %w = quant.scast %codes                 %w = qops.wrap %packed, %scales
//       : ... to !quant.uniform<u4...>  =>      : ... -> !qops.blocked<u4...>
//   %y = qops.fully_connected %x, %w        %y = qops.fully_connected %x, %w
//
// Each op that reads such a tensor's values is rewritten first, in terms of its
// codes. What is left only carries codes, and gets a byte for each.
//
//===----------------------------------------------------------------------===//

#include "ConstantValues.h"
#include "Rewriting.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qops/Builders/PackedCodes.h"
#include "qops/Dialect/IR/SubChannel.h"
#include "qops/Dialect/Transforms/Passes.h"
#include "qops/Reference/BlockRows.h"

namespace mlir::qops {
#define GEN_PASS_DEF_PACKSUBCHANNELPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static bool isSubChannel(Type type) {
  return isa<SubChannelType>(getElementTypeOrSelf(type));
}

/// What `value` was cast from, or else its storage.
static Value getStorage(TensorBuilder &b, Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  return b.createOrFold<quant::StorageCastOp>(
      type.clone(cast<SubChannelType>(type.getElementType()).getStorageType()),
      value);
}

/// The integers of `tensor` in `bits`.
static Value resize(TensorBuilder &b, Value tensor, unsigned bits,
                    bool isSigned) {
  return b.convert(tensor, b.getIntegerType(bits), isSigned);
}

static Value getBytes(TensorBuilder &b, Value value) {
  auto element = cast<SubChannelType>(getElementTypeOrSelf(value));
  return resize(b, getStorage(b, value), 8, element.isSigned());
}

/// The scales and the zero points, each as an input of a map over the elements.
static SmallVector<Access> readParams(TensorBuilder &b,
                                      const SubChannelTensor &tensor) {
  SubChannelType element = tensor.getElementType();
  Indices indices = b.loops(element.getScales().getType().getRank());
  for (auto [dim, index] : llvm::enumerate(indices))
    index = index.floorDiv(tensor.getBlockSize(dim));
  DenseElementsAttr zeroPoints = element.getZeroPoints().mapValues(
      b.getI32Type(), [&](const APInt &zeroPoint) {
        return element.isSigned() ? zeroPoint.sextOrTrunc(32)
                                  : zeroPoint.zextOrTrunc(32);
      });
  return {{arith::ConstantOp::create(b, element.getScales()), indices},
          {arith::ConstantOp::create(b, zeroPoints), indices}};
}

static Value dequantizeElements(TensorBuilder &b, Value value, Type real) {
  SubChannelTensor tensor = *SubChannelTensor::of(value.getType());
  Value bytes = getBytes(b, value);
  SmallVector<Access> inputs = readParams(b, tensor);
  inputs.push_back(b.each(bytes));
  return b.map(b.sizes(bytes), real, inputs, [&](ValueRange v) {
    Value code =
        b.convert(v[2], b.getI32Type(), tensor.getElementType().isSigned());
    Value centered = b.toF32(b.sub(code, v[1]));
    return b.convert(b.mul(centered, b.toF32(v[0])), real);
  });
}

static Value quantizeElements(TensorBuilder &b, Value reals,
                              RankedTensorType type) {
  SubChannelTensor tensor = *SubChannelTensor::of(type);
  SubChannelType element = tensor.getElementType();
  SmallVector<Access> inputs = readParams(b, tensor);
  inputs.push_back(b.each(reals));
  Value bytes = b.map(b.sizes(reals), b.getI8Type(), inputs, [&](ValueRange v) {
    Value x = b.toF32(v[2]);
    Value steps = math::RoundEvenOp::create(b, b.div(x, b.toF32(v[0])));
    steps = b.select(b.equal(steps, steps), steps, b.f32(0));
    Value code = b.add(steps, b.toF32(v[1]));
    code = b.min(code, b.like(code, element.getStorageTypeMax()));
    code = b.max(code, b.like(code, element.getStorageTypeMin()));
    return b.convert(b.convert(code, b.getI32Type()), b.getI8Type());
  });
  return quant::StorageCastOp::create(
      b, type,
      resize(b, bytes, element.getStorageTypeIntegralWidth(),
             element.isSigned()));
}

/// Gives `rows` the parameters of `tensor`, which has `shape`.
static void setParams(BlockRows &rows, const SubChannelTensor &tensor,
                      ArrayRef<int64_t> shape, BlockedType type) {
  SubChannelType element = tensor.getElementType();
  auto scales = element.getScales().getValues<APFloat>();
  auto zeroPoints = element.getZeroPoints().getValues<APInt>();
  SmallVector<int64_t> strides =
      computeStrides(element.getScales().getType().getShape());
  int64_t axis = type.getAxis(shape.size());
  for (int64_t row : llvm::seq(rows.getCount())) {
    int64_t first = 0, rest = row;
    for (int64_t dim : llvm::reverse(llvm::seq<int64_t>(shape.size())))
      if (dim != axis) {
        first += rest % shape[dim] / tensor.getBlockSize(dim) * strides[dim];
        rest /= shape[dim];
      }
    for (int64_t block : llvm::seq(rows.getBlocks())) {
      int64_t i = first + block * type.getBlockSize() /
                              tensor.getBlockSize(axis) * strides[axis];
      rows.setParams(row, block,
                     {static_cast<float>(scales[i].convertToDouble()),
                      rows.getCodec().decode(zeroPoints[i].getZExtValue())});
    }
  }
}

static void setCodes(BlockRows &rows, const Tensor &codes, BlockedType type) {
  int64_t count = rows.getCount();
  int64_t depth = codes.getShape()[type.getAxis(codes.getRank())];
  ArrayRef<uint8_t> bytes = codes.getElements<uint8_t>();
  for (int64_t row : llvm::seq(count))
    for (int64_t k : llvm::seq(depth))
      rows.setCode(
          row, k,
          bytes[type.getIsTransposed() ? k * count + row : row * depth + k]);
}

/// The bytes of `type` for `value`, packed at run time.
static Value packAtRunTime(TensorBuilder &b, Value value, BlockedType type,
                           int64_t paddedDepth) {
  Value bytes = getBytes(b, value);
  if (type.getIsTransposed())
    bytes = b.transpose(bytes, {1, 0});
  Sizes sizes = b.sizes(bytes), none(sizes.size(), b.index(0)), after = none;
  after.back() = b.sub(b.index(paddedDepth), sizes.back());
  return packCodes(b, b.pad(bytes, none, after, b.constant(b.getI8Type(), 0)),
                   type.getBits());
}

/// `value` as a tensor of `type`; null after an error.
static Value pack(Value value, BlockedType type) {
  TensorBuilder b(value.getLoc(), value.getContext());
  b.setInsertionPointAfterValue(value);
  auto source = cast<RankedTensorType>(value.getType());
  auto fail = [&](llvm::Error error) {
    emitError(value.getLoc(), "a sub-channel tensor ")
        << toString(std::move(error));
    return Value();
  };
  llvm::Expected<BlockRows> rows = BlockRows::allocate(source.clone(type));
  if (!rows)
    return fail(rows.takeError());
  setParams(*rows, *SubChannelTensor::of(source), source.getShape(), type);

  SmallVector<Value> parts;
  auto cast = value.getDefiningOp<quant::StorageCastOp>();
  if (TypedAttr constant;
      cast && matchPattern(cast.getInput(), m_Constant(&constant))) {
    llvm::Expected<Tensor> codes = Tensor::of(constant);
    if (!codes)
      return fail(codes.takeError());
    setCodes(*rows, *codes, type);
  } else {
    parts.push_back(packAtRunTime(b, value, type, rows->getPaddedDepth()));
  }
  for (const Tensor &part : rows->getParts().drop_front(parts.size()))
    parts.push_back(createConstant(b, part.getType(), part, "blocked"));
  return joinParts(b, source.clone(type), parts);
}

namespace {
struct PackSubChannelPass final
    : qops::impl::PackSubChannelPassBase<PackSubChannelPass> {
  void runOnOperation() override;

private:
  LogicalResult rewriteReader(Operation *op);
  LogicalResult rewriteDequantize(Operation *op);
  LogicalResult packOperand(OpOperand &operand, bool isTransposed);

  DenseMap<std::pair<Value, Type>, Value> packed;
};
} // namespace

LogicalResult PackSubChannelPass::packOperand(OpOperand &operand,
                                              bool isTransposed) {
  Value value = operand.get();
  BlockedType type =
      SubChannelTensor::of(value.getType())->getBlockedType(isTransposed);
  Value &blocks = packed[{value, type}];
  if (!blocks)
    blocks = pack(value, type);
  if (blocks)
    operand.set(blocks);
  return success(blocks != nullptr);
}

/// Keeps the blocks where it can, so that a product may yet take them.
LogicalResult PackSubChannelPass::rewriteDequantize(Operation *op) {
  TensorBuilder b(op->getLoc(), op);
  Value input = op->getOperand(0), result = op->getResult(0);
  auto type = cast<RankedTensorType>(input.getType());
  SubChannelTensor tensor = *SubChannelTensor::of(type);
  bool isTransposed = type.getRank() == 2 &&
                      tensor.getBlockedType(/*isTransposed=*/true) &&
                      (!tensor.getBlockedType(/*isTransposed=*/false) ||
                       tensor.getBlockSize(1) == 1);
  Type real = getElementTypeOrSelf(result);
  Value reals;
  if (tensor.getBlockedType(isTransposed)) {
    auto dequantize = DequantizeOp::create(b, type.clone(real), input);
    if (failed(packOperand(dequantize.getInputMutable(), isTransposed)))
      return failure();
    reals = dequantize;
  } else {
    reals = dequantizeElements(b, input, real);
  }
  if (reals.getType() != result.getType())
    reals = tensor::CastOp::create(b, result.getType(), reals);
  result.replaceAllUsesWith(reals);
  op->erase();
  return success();
}

LogicalResult PackSubChannelPass::rewriteReader(Operation *op) {
  if (isa<QuantizeOp, quant::QuantizeCastOp>(op)) {
    TensorBuilder b(op->getLoc(), op);
    auto type = cast<RankedTensorType>(op->getResult(0).getType());
    Value reals = b.createOrFold<tensor::CastOp>(
        type.clone(getElementTypeOrSelf(op->getOperand(0))), op->getOperand(0));
    op->getResult(0).replaceAllUsesWith(quantizeElements(b, reals, type));
    op->erase();
    return success();
  }
  if (isa<DequantizeOp, quant::DequantizeCastOp>(op))
    return rewriteDequantize(op);
  if (isa<WeightedOpInterface>(op))
    return packOperand(op->getOpOperand(1), isa<MatmulOp>(op));
  if (isa<GatherOp>(op))
    return packOperand(op->getOpOperand(0), /*isTransposed=*/false);
  if (isa<quant::StorageCastOp, FunctionOpInterface, CallOpInterface,
          RegionBranchOpInterface, RegionBranchTerminatorOpInterface,
          tensor::DimOp, arith::SelectOp>(op))
    return success();
  return op->emitOpError() << "uses a sub-channel type, whose parameters it "
                              "cannot follow; use quant.scast or "
                              "qops.dequantize";
}

/// The types of an op's operands, results and, for a function, signature.
static SmallVector<Type> getSubChannelTypes(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (auto function = dyn_cast<FunctionOpInterface>(op)) {
    llvm::append_range(types, function.getArgumentTypes());
    llvm::append_range(types, function.getResultTypes());
  }
  llvm::erase_if(types, std::not_fn(isSubChannel));
  return types;
}

static LogicalResult verifyTypes(Operation *op) {
  for (Type type : getSubChannelTypes(op)) {
    std::optional<SubChannelTensor> tensor = SubChannelTensor::of(type);
    if (!tensor)
      return op->emitOpError() << "uses a sub-channel type outside a ranked "
                                  "tensor, expected it in one";
    if (failed(tensor->verify(
            [&] { return op->emitOpError() << "uses a tensor that "; })))
      return failure();
  }
  return success();
}

/// Makes `op` cast to or from bytes, since the sub-channel side will hold them.
static void castBytes(quant::StorageCastOp op) {
  TensorBuilder b(op.getLoc(), op);
  if (auto element = dyn_cast<SubChannelType>(getElementTypeOrSelf(op)))
    return op.getInputMutable().assign(
        resize(b, op.getInput(), 8, element.isSigned()));
  auto element = cast<SubChannelType>(getElementTypeOrSelf(op.getInput()));
  Value bytes = quant::StorageCastOp::create(
      b, cast<ShapedType>(op.getType()).clone(b.getI8Type()), op.getInput());
  op.replaceAllUsesWith(resize(b, bytes, element.getStorageTypeIntegralWidth(),
                               element.isSigned()));
  op.erase();
}

void PackSubChannelPass::runOnOperation() {
  auto findUsers = [&] {
    SmallVector<Operation *> ops = getOpsInOrder(getOperation());
    llvm::erase_if(
        ops, [](Operation *op) { return getSubChannelTypes(op).empty(); });
    return ops;
  };
  SmallVector<Operation *> users = findUsers();
  if (users.empty())
    return markAllAnalysesPreserved();
  packed.clear();
  for (Operation *op : users)
    if (failed(verifyTypes(op)))
      return signalPassFailure();
  for (Operation *op : users)
    if (failed(rewriteReader(op)))
      return signalPassFailure();

  users = findUsers();
  llvm::erase_if(users, llvm::IsaPred<FunctionOpInterface>);
  eraseWithDeadProducers(users);
  for (Operation *op : findUsers())
    if (auto cast = dyn_cast<quant::StorageCastOp>(op))
      castBytes(cast);
  AttrTypeReplacer replacer;
  replacer.addReplacement([](SubChannelType type) {
    return getUnscaledType(type.getContext(), /*zeroPoint=*/0,
                           type.isSigned() ? Storage::I8 : Storage::U8);
  });
  replacer.recursivelyReplaceElementsIn(getOperation(), /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}
