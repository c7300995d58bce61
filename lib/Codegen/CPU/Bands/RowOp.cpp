//===- RowOp.cpp - An op that can run on a few rows of an image -----------===//

#include "RowOp.h"

#include "Codegen/CPU/CostModel.h"
#include "Codegen/Common/Contraction.h"
#include "Codegen/Common/Regions.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qops/Dialect/IR/Checks.h"

using namespace mlir;
using namespace mlir::qops;

/// The first two loops of an op, and dimensions of an image.
constexpr unsigned kSampleDim = 0, kRowDim = 1;

/// A batch, rows, columns and channels.
constexpr int64_t kImageRank = 4;

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

static RowWindow addWindows(RowWindow lhs, RowWindow rhs) {
  return {lhs.stride + rhs.stride, lhs.extent + rhs.extent - 1,
          lhs.before + rhs.before};
}

/// The values of a linear `index`, given those of each dimension or symbol.
static std::optional<RowWindow>
findWindow(AffineExpr index,
           function_ref<std::optional<RowWindow>(AffineExpr)> findLeaf) {
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return RowWindow{0, 1, -constant.getValue()};
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return findLeaf(index);
  std::optional<RowWindow> lhs = findWindow(binary.getLHS(), findLeaf),
                           rhs = findWindow(binary.getRHS(), findLeaf);
  if (lhs && rhs && index.getKind() == AffineExprKind::Add)
    return addWindows(*lhs, *rhs);
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (!lhs || index.getKind() != AffineExprKind::Mul || !factor ||
      factor.getValue() < 1)
    return std::nullopt;
  int64_t k = factor.getValue();
  return RowWindow{lhs->stride * k, (lhs->extent - 1) * k + 1, lhs->before * k};
}

/// The values of `index` in the body of a linalg op, such as a pool.
static std::optional<RowWindow> findWindow(Value index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return RowWindow{0, 1, -*constant};
  if (scf::ForOp loop = scf::getForInductionVarOwner(index)) {
    std::optional<int64_t> end = getConstantIntValue(loop.getUpperBound());
    if (end > 0 && isZeroInteger(loop.getLowerBound()))
      return RowWindow{0, *end, 0};
  } else if (auto position = index.getDefiningOp<linalg::IndexOp>()) {
    if (position.getDim() == kRowDim)
      return RowWindow();
  } else if (auto apply = index.getDefiningOp<affine::AffineApplyOp>()) {
    return findWindow(apply.getMap().getResult(0), [&](AffineExpr leaf) {
      auto dim = dyn_cast<AffineDimExpr>(leaf);
      return findWindow(apply.getOperand(
          dim ? dim.getPosition()
              : apply.getMap().getNumDims() +
                    cast<AffineSymbolExpr>(leaf).getPosition()));
    });
  } else if (Operation *sum = index.getDefiningOp();
             isa_and_present<arith::AddIOp, arith::SubIOp>(sum)) {
    std::optional<RowWindow> lhs = findWindow(sum->getOperand(0));
    std::optional<int64_t> rhs = getConstantIntValue(sum->getOperand(1));
    if (lhs && rhs)
      return addWindows(*lhs, {0, 1, isa<arith::AddIOp>(sum) ? -*rhs : *rhs});
  }
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

static ArrayRef<int64_t> getShapeOf(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getShape();
}

static bool isStaticImage(Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  return type && type.getRank() > kRowDim + 1 && type.hasStaticShape() &&
         type.getNumElements() > 0 && !type.getMemorySpace() &&
         type.getElementType().isIntOrIndexOrFloat();
}

/// Looks through a view that leaves out only columns or channels.
static Value findImage(Value buffer) {
  auto part = buffer.getDefiningOp<memref::SubViewOp>();
  if (!part || !isStaticImage(part.getSource()) || !part.hasUnitStride() ||
      ShapedType::isDynamicShape(part.getStaticOffsets()))
    return buffer;
  ArrayRef<int64_t> shape = getShapeOf(buffer),
                    whole = getShapeOf(part.getSource());
  return shape.size() == whole.size() &&
                 shape.take_front(2) == whole.take_front(2)
             ? part.getSource()
             : buffer;
}

LogicalResult RowOp::addUse(OpOperand &operand, RowWindow window) {
  if (!isStaticImage(operand.get()) || window.stride < 1)
    return failure();
  uses.push_back({operand.get(), findImage(operand.get()), window, &operand});
  return success();
}

/// Adds nothing for an operand that is the same for all samples and rows.
LogicalResult RowOp::addOperand(OpOperand &operand,
                                ArrayRef<AffineExpr> indices,
                                ArrayRef<int64_t> loopSizes, int64_t halo) {
  auto variesByRow = [](AffineExpr index) {
    return index.isFunctionOfDim(kSampleDim) || index.isFunctionOfDim(kRowDim);
  };
  if (llvm::none_of(indices, variesByRow))
    return success();
  if (indices.size() <= kRowDim ||
      indices[kSampleDim] != getAffineDimExpr(kSampleDim, op->getContext()) ||
      indices[kRowDim].isFunctionOfDim(kSampleDim) ||
      llvm::any_of(indices.drop_front(2), variesByRow))
    return failure();
  std::optional<RowWindow> window =
      findWindow(indices[kRowDim], [&](AffineExpr leaf) {
        unsigned dim = cast<AffineDimExpr>(leaf).getPosition();
        return dim == kRowDim ? RowWindow() : RowWindow{0, loopSizes[dim], 0};
      });
  // A band starts at the first row that it needs, so a map cannot skip any.
  if (!window || window->before != 0)
    return failure();
  window->before = halo;
  return addUse(operand, *window);
}

LogicalResult RowOp::matchContraction() {
  auto packed = cast<qkernel::PackedContractOp>(op);
  Contraction c(op);
  if (!packed.getOutput() || c.columnDim + 1 < kImageRank ||
      !isa<qkernel::DirectAttr, qkernel::DepthwiseAttr>(packed.getSchedule()) ||
      ShapedType::isDynamicShape(c.loopSizes) || c.epilogue.takesPosition() ||
      !packed.getDynamicHaloSizes().empty() || packed.getInputZeroPoint() ||
      packed.getWeightsZeroPoint() || moves(c.weights.data, kSampleDim) ||
      moves(c.weights.data, kRowDim) || !moves(c.input.data, kRowDim))
    return failure();
  PackedOperands operands = PackedOperands::of(packed);
  const Indices &indices = c.input.data.indices;
  // A kernel may read beyond the contiguous loops, and so beyond its band.
  if (indices.size() < kImageRank || operands.halo.before[kSampleDim] ||
      llvm::any_of(operands.contiguousDims, [&](unsigned dim) {
        return indices[kRowDim].isFunctionOfDim(dim);
      }))
    return failure();
  OpFoldResult halo = operands.halo.before[kRowDim];
  if (failed(addOperand(packed.getInputMutable(), indices, c.loopSizes,
                        halo ? *getConstantIntValue(halo) : 0)))
    return failure();
  for (auto [operand, map] : llvm::zip_equal(
           packed.getInitialMutable(),
           packed.getInitialMaps().getAsValueRange<AffineMapAttr>()))
    if (failed(addOperand(operand, map.getResults(), c.loopSizes)))
      return failure();
  for (auto [operand, access] :
       llvm::zip_equal(packed.getEpilogueInputsMutable(), c.epilogue.inputs))
    if (failed(addOperand(operand, access.indices, c.loopSizes)))
      return failure();
  return addUse(packed.getOutputMutable()[0], RowWindow());
}

LogicalResult RowOp::matchLinalg() {
  auto loops = cast<linalg::LinalgOp>(op);
  if (!loops.hasPureBufferSemantics() || loops.getNumDpsInits() != 1 ||
      loops.hasDynamicShape() || !isStaticImage(loops.getDpsInits()[0]) ||
      anyOpIn(op, [&](Operation *nested) {
        return nested != op && nested->getNumRegions() == 0 &&
               !isa<memref::LoadOp>(nested) &&
               (isCheck(nested) || !isMemoryEffectFree(nested));
      }))
    return failure();
  // Any other load stays as it is, which keeps its buffer out of a band.
  op->walk([&](memref::LoadOp load) {
    if (!isStaticImage(load.getMemRef()))
      return;
    Value sample = load.getIndices()[kSampleDim];
    auto position = sample.getDefiningOp<linalg::IndexOp>();
    std::optional<RowWindow> window = findWindow(load.getIndices()[kRowDim]);
    if (window && (position ? position.getDim() == kSampleDim
                            : getShapeOf(load.getMemRef()).front() == 1))
      (void)addUse(load.getMemrefMutable(), *window);
  });
  SmallVector<int64_t> sizes = loops.getStaticLoopRanges();
  for (OpOperand &operand : op->getOpOperands())
    if (failed(addOperand(operand,
                          loops.getMatchingIndexingMap(&operand).getResults(),
                          sizes)))
      return failure();
  return success(!uses.empty() &&
                 getOutput().operand == loops.getDpsInitOperand(0) &&
                 getOutput().window == RowWindow());
}

std::optional<RowOp> RowOp::match(Operation *op) {
  RowOp matched(op);
  if (matched.isContraction() && succeeded(matched.matchContraction()))
    return matched;
  if (isa<linalg::GenericOp, linalg::FillOp>(op) &&
      succeeded(matched.matchLinalg()))
    return matched;
  return std::nullopt;
}

bool RowOp::isContraction() const { return isa<qkernel::PackedContractOp>(op); }

/// A kernel takes dense buffers, which `memref.view` can cut only from bytes.
bool RowOp::canView(const RowUse &use) const {
  auto type = cast<MemRefType>(use.image.getType());
  return !isContraction() ||
         (type.getElementType().isInteger(8) && type.getLayout().isIdentity());
}

double RowOp::estimateCycles(const CpuTarget &target) const {
  double vectors =
      static_cast<double>(llvm::product_of(getShapeOf(getOutput().buffer))) /
      static_cast<double>(target.getLanes());
  if (!isContraction())
    return vectors;
  Contraction c(op);
  auto products = static_cast<double>(c.getSize(c.getReductionDims()));
  auto direct = dyn_cast<qkernel::DirectAttr>(
      cast<qkernel::PackedContractOp>(op).getSchedule());
  const DotInstruction *dot =
      direct ? target.findDot(direct.getInstruction()) : nullptr;
  // A depthwise kernel takes about half a cycle for a tap.
  double productsPerCycle =
      dot ? static_cast<double>(dot->depth * (dot->accumulates ? 2 : 1)) : 2;
  return vectors * (products / productsPerCycle + kRequantizeCycles);
}

//===----------------------------------------------------------------------===//
// Bands
//===----------------------------------------------------------------------===//

Value RowOp::view(TensorBuilder &b, const RowUse &use, Value sample,
                  Value firstRow, int64_t height) const {
  ArrayRef<int64_t> whole = getShapeOf(use.image);
  SmallVector<int64_t> shape(whole);
  shape[kSampleDim] = 1;
  shape[kRowDim] = height;
  if (isContraction()) {
    Value row = b.add(b.mul(sample, whole[kRowDim]), firstRow);
    return memref::ViewOp::create(
        b, MemRefType::get(shape, b.getI8Type()), b.flatten(use.image),
        b.mul(row, llvm::product_of(whole.drop_front(2))), ValueRange());
  }
  SmallVector<OpFoldResult> offsets(shape.size(), b.getIndexAttr(0)),
      steps(shape.size(), b.getIndexAttr(1));
  offsets[kSampleDim] = sample;
  offsets[kRowDim] = firstRow;
  return memref::SubViewOp::create(
      b, use.image, offsets, getAsIndexOpFoldResult(b.getContext(), shape),
      steps);
}

/// The columns and channels of `band` that `use` takes of its image.
static Value takeChannels(TensorBuilder &b, const RowUse &use, Value band) {
  if (use.buffer == use.image)
    return band;
  auto part = use.buffer.getDefiningOp<memref::SubViewOp>();
  SmallVector<int64_t> shape(getShapeOf(use.buffer));
  llvm::copy(getShapeOf(band).take_front(2), shape.begin());
  return memref::SubViewOp::create(b, band, part.getStaticOffsets(), shape,
                                   part.getStaticStrides());
}

/// The halo above a band is the rows by which its first window starts above its
/// input. That is 0 within the image, and negative at the bottom.
static void moveHalo(TensorBuilder &b, qkernel::PackedContractOp band,
                     const RowWindow &window, Value firstResult,
                     Value firstInput) {
  ArrayRef<int64_t> dims = band.getHaloDims().value_or(ArrayRef<int64_t>());
  const auto *found = llvm::find(dims, kRowDim);
  if (found == dims.end())
    return;
  SmallVector<int64_t> sizes(*band.getHaloSizes());
  sizes[found - dims.begin()] = ShapedType::kDynamic;
  band.setHaloSizes(sizes);
  band.getDynamicHaloSizesMutable().assign(b.add(
      b.sub(firstInput, b.mul(firstResult, window.stride)), window.before));
}

void RowOp::emitBand(TensorBuilder &b, Value sample,
                     ArrayRef<BandBuffer> bands) const {
  IRMapping copies;
  Operation *copy = b.clone(*op, copies);
  OpBuilder::InsertionGuard guard(b);
  Value firstResult = bands.back().firstRow;
  // Positions in the body still count from the start of the image.
  copy->walk([&](linalg::IndexOp position) {
    if (position.getDim() > kRowDim)
      return;
    b.setInsertionPointAfter(position);
    auto moved = arith::AddIOp::create(
        b, position, position.getDim() == kRowDim ? firstResult : sample);
    position.getResult().replaceAllUsesExcept(moved, moved);
  });

  for (auto [use, band] : llvm::zip_equal(uses, bands)) {
    if (!band.buffer)
      continue;
    Operation *owner = copies.lookup(use.operand->getOwner());
    b.setInsertionPoint(copy);
    owner->setOperand(use.operand->getOperandNumber(),
                      takeChannels(b, use, band.buffer));
    if (auto load = dyn_cast<memref::LoadOp>(owner)) {
      b.setInsertionPoint(load);
      MutableOperandRange indices = load.getIndicesMutable();
      indices[kSampleDim].set(b.index(0));
      indices[kRowDim].set(b.sub(indices[kRowDim].get(), band.firstRow));
    }
  }
  if (auto packed = dyn_cast<qkernel::PackedContractOp>(copy)) {
    b.setInsertionPoint(copy);
    packed.setParallelSizes(getShapeOf(packed.getOutput()));
    moveHalo(b, packed, uses.front().window, firstResult,
             bands.front().firstRow);
  }
}
