//===- QuantizeWeights.cpp - Constant weights become blocked --------------===//
//
//   %w = arith.constant : [K, N]        %q = qops.quantize %x
//   %y = qops.matmul %x, %w        =>   %b = qops.wrap %bytes, %scales
//                                       %y = qops.matmul %q, %b
//
// A matmul's blocks have the parts of an FC's or a table's. So an exporter's
// transposed copy of a tied embedding is found by its values, and shares them.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/PassReport.h"
#include "Dialect/Transforms/Qdq/Matchers.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Names.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Threading.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Dialect/Transforms/Passes.h"
#include "qops/Numerics/FloatMatrix.h"
#include "qops/Reference/BlockRows.h"

namespace mlir::qops {
#define GEN_PASS_DEF_QUANTIZEWEIGHTSPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A constant of floats, seen as the rows that are to be cut into blocks.
struct Matrix {
  /// None unless `value` is a constant matrix, or the transpose of one. Its
  /// rows are its columns if `isTransposed`.
  static std::optional<Matrix> of(Value value, bool isTransposed);

  ArrayRef<float> getValues() const {
    return widened.empty() ? data.getElements<float>() : ArrayRef(widened);
  }

  numerics::FloatMatrix view() const {
    return {getValues().data(), static_cast<size_t>(rows),
            static_cast<size_t>(depth), isTransposed};
  }

  /// Whether every row that is not all zero has precise scales in `f16`, for
  /// codes of `bits`.
  bool fitsHalfScales(unsigned bits) const;

  ConstantData data;
  int64_t rows, depth;
  /// Whether `data` holds the columns one after the other.
  bool isTransposed;
  /// In place of `data`, if that has 16-bit floats.
  std::vector<float> widened;
};

/// Equal matrices, and the operands that they are.
struct Group {
  Matrix matrix;
  SmallVector<OpOperand *> uses;
};
} // namespace

std::optional<Matrix> Matrix::of(Value value, bool isTransposed) {
  auto type = cast<RankedTensorType>(value.getType());
  if (type.getRank() != 2 || !type.hasStaticShape())
    return std::nullopt;
  if (auto widening = value.getDefiningOp<arith::ExtFOp>())
    return of(widening.getIn(), isTransposed);
  if (auto transpose = value.getDefiningOp<TransposeOp>())
    return of(transpose.getInput(),
              isTransposed != (transpose.getPermutation()[0] == 1));
  std::optional<ConstantData> data = getConstantStorage(value);
  if (!data)
    return std::nullopt;
  std::vector<float> widened;
  if (isNarrowFloat(type)) {
    widened.resize(type.getNumElements());
    auto format =
        type.getElementType().isF16() ? numerics::kF16 : numerics::kBF16;
    float *next = widened.data();
    for (uint16_t bits : data->getElements<uint16_t>())
      *next++ = format.decode(bits);
  } else if (!type.getElementType().isF32()) {
    return std::nullopt;
  }
  return Matrix{std::move(*data), type.getDimSize(isTransposed ? 1 : 0),
                type.getDimSize(isTransposed ? 0 : 1), isTransposed,
                std::move(widened)};
}

bool Matrix::fitsHalfScales(unsigned bits) const {
  // An `f16` has 7 bits left at the one, and room for a search above the other.
  constexpr float kLeastScale = 0x1p-18F, kLargestScale = 0x1p14F;
  return llvm::all_of(view().findMagnitudes(), [&](float magnitude) {
    float scale = magnitude / static_cast<float>(1 << (bits - 1));
    return magnitude == 0 || (scale >= kLeastScale && scale <= kLargestScale);
  });
}

/// The float weights or table of `op`, if it is an FC, a matmul or a gather.
static OpOperand *findWeights(Operation *op) {
  if (!isa<FullyConnectedOp, MatmulOp, GatherOp>(op))
    return nullptr;
  OpOperand &weights = op->getOpOperand(isa<GatherOp>(op) ? 0 : 1);
  return isa<FloatType>(getElementTypeOrSelf(weights.get())) ? &weights
                                                             : nullptr;
}

namespace {
struct QuantizeWeightsPass final
    : qops::impl::QuantizeWeightsPassBase<QuantizeWeightsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(quantize(getOperation())))
      signalPassFailure();
  }

private:
  LogicalResult quantize(ModuleOp module);
  LogicalResult checkOptions(ModuleOp module);
  LogicalResult quantizeGroup(const Group &group, PassReport &report);
  void quantizeInput(WeightedOpInterface op, BlockedType type);
  void useBlocks(OpOperand &use, BlockedType type, ArrayRef<TypedAttr> parts);

  /// The quantize that the layers of a block share, by its input and its type.
  DenseMap<std::tuple<Value, Type, Block *>, Operation *> activations;
  SmallVector<Operation *> leftovers;
};
} // namespace

LogicalResult QuantizeWeightsPass::checkOptions(ModuleOp module) {
  if (!llvm::is_contained({8U, 4U, 2U, 0U}, embeddingBits.getValue()))
    return emitError(module.getLoc())
           << "embedding-bits is " << embeddingBits.getValue()
           << ", expected 8, 4 or 2";
  return BlockedType::verify([&] { return emitError(module.getLoc()); }, bits,
                             /*isSigned=*/false, blockSize,
                             Float32Type::get(&getContext()), zeroPoints,
                             /*isTransposed=*/false);
}

/// Adds the weights of `op` to their group. Returns why it cannot, or nothing.
static StringRef addToGroup(OpOperand &use, std::vector<Group> &groups) {
  Operation *op = use.getOwner();
  if (auto arithmetic = dyn_cast<ArithmeticOpInterface>(op);
      arithmetic && !arithmetic.getReasonToStayFloat().empty())
    return arithmetic.getReasonToStayFloat();
  std::optional<Matrix> matrix = Matrix::of(use.get(), isa<MatmulOp>(op));
  if (!matrix)
    return isMadeFromConstant(use.get()) || isa<FullyConnectedOp>(op)
               ? "its weights are not one constant matrix of floats"
               : "";
  if (!matrix->view().isFinite())
    return "a weight is not finite";
  auto group = llvm::find_if(groups, [&](const Group &other) {
    return other.matrix.view() == matrix->view();
  });
  if (group == groups.end())
    groups.push_back({std::move(*matrix), {&use}});
  else
    group->uses.push_back(&use);
  return "";
}

void QuantizeWeightsPass::quantizeInput(WeightedOpInterface op,
                                        BlockedType type) {
  Value input = op.getInput();
  SmallVector<int64_t> shape(op.getInput().getType().getShape());
  shape.back() = op.getDepth();
  Type codes = RankedTensorType::get(shape, type);
  Operation *&shared = activations[{input, codes, op->getBlock()}];
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (!shared)
    shared = QuantizeOp::create(b, codes, input, /*scale=*/Value(),
                                /*zero_point=*/Value());
  else if (op->isBeforeInBlock(shared))
    shared->moveBefore(op);
  op->setOperand(0, shared->getResult(0));
}

/// Gives `op`, whose table is now blocked, blocked rows and their dequantize.
static void dequantizeRows(GatherOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op->getNextNode());
  auto dequantize = DequantizeOp::create(b, op.getType(), op);
  op.getResult().replaceAllUsesExcept(dequantize, dequantize);
  RankedTensorType table = op.getTable().getType();
  SmallVector<int64_t> shape(op.getType().getShape());
  shape.back() = table.getShape().back();
  op.getResult().setType(table.clone(shape));
}

void QuantizeWeightsPass::useBlocks(OpOperand &use, BlockedType type,
                                    ArrayRef<TypedAttr> parts) {
  Operation *op = use.getOwner();
  if (auto layer = dyn_cast<WeightedOpInterface>(op);
      layer && !floatActivations)
    quantizeInput(layer, type.getActivationType());

  Value weights = use.get();
  ImplicitLocOpBuilder b(weights.getLoc(), op);
  auto constants = llvm::map_to_vector(parts, [&](TypedAttr part) -> Value {
    return arith::ConstantOp::create(b, part);
  });
  Type element = isa<MatmulOp>(op) ? type.transpose() : type;
  use.set(WrapOp::create(
      b, cast<RankedTensorType>(weights.getType()).clone(element), constants));
  leftovers.push_back(weights.getDefiningOp());
  if (auto gather = dyn_cast<GatherOp>(op))
    dequantizeRows(gather);
}

LogicalResult QuantizeWeightsPass::quantizeGroup(const Group &group,
                                                 PassReport &report) {
  auto isLookup = [](OpOperand *use) { return isa<GatherOp>(use->getOwner()); };
  unsigned width = bits;
  if (embeddingBits != 0 && llvm::any_of(group.uses, isLookup))
    width = embeddingBits;
  else if (llvm::all_of(group.uses, isLookup))
    width = 8;

  const Matrix &matrix = group.matrix;
  Builder b(&getContext());
  auto type = BlockedType::get(
      &getContext(), width, /*isSigned=*/width == 8, blockSize,
      matrix.fitsHalfScales(width) ? b.getF16Type() : b.getF32Type(),
      zeroPoints, /*isTransposed=*/false);
  llvm::Expected<BlockRows> rows = BlockRows::allocate(
      matrix.isTransposed
          ? RankedTensorType::get({matrix.depth, matrix.rows}, type.transpose())
          : RankedTensorType::get({matrix.rows, matrix.depth}, type));
  if (!rows)
    return group.uses.front()->getOwner()->emitOpError()
           << "has a weight tensor that " << toString(rows.takeError());
  parallelFor(&getContext(), 0, matrix.rows, [&](int64_t row) {
    rows->quantize(row, matrix.getValues(), &numerics::BlockCodec::search);
  });

  auto parts = llvm::map_to_vector(rows->getParts(), [](const Tensor &part) {
    return getConstantAttr(part.getType(), part.getBytes(), "blocked");
  });
  for (OpOperand *use : group.uses)
    useBlocks(*use, type, parts);
  report.count("weights quantized in blocks");
  return success();
}

LogicalResult QuantizeWeightsPass::quantize(ModuleOp module) {
  if (failed(checkOptions(module)))
    return failure();
  nameTensors(module);
  if (failed(markExcluded(module, exclude)))
    return failure();

  PassReport report(*this, remarks);
  std::vector<Group> groups;
  for (Operation *op : getOpsInOrder(module)) {
    OpOperand *weights = findWeights(op);
    if (!weights || op->hasAttr(kKeepFloatAttrName))
      continue;
    if (StringRef why = addToGroup(*weights, groups); !why.empty())
      report.remark(op, "stays float: " + why);
  }
  activations.clear();
  leftovers.clear();
  for (const Group &group : groups)
    if (failed(quantizeGroup(group, report)))
      return failure();
  eraseWithDeadProducers(leftovers);
  return success();
}
