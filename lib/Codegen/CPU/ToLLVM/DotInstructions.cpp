//===- DotInstructions.cpp - One step of a contraction --------------------===//

#include "DotInstructions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

Type qops::getElementType(Builder &b, DotOperands operands) {
  return operands == DotOperands::F32
             ? Type(b.getF32Type())
             : b.getIntegerType(8 * getElementBytes(operands));
}

void qops::markAsMemoryOperand(Value weights) {
  weights.getDefiningOp()->setDiscardableAttr(
      kMemoryOperandAttrName, UnitAttr::get(weights.getContext()));
}

/// If `piece` is a slice, shuffles it out of the whole vector, so that LLVM
/// selects the lane-indexed form of the instruction.
Value qops::broadcastWord(ScalarBuilder &b, Value piece, VectorType type) {
  int64_t length = cast<VectorType>(piece.getType()).getNumElements(), lane = 0;
  int64_t words = 1;
  if (auto slice = piece.getDefiningOp<vector::ExtractStridedSliceOp>()) {
    int64_t offset = cast<IntegerAttr>(slice.getOffsets()[0]).getInt();
    int64_t size = slice.getSourceVectorType().getNumElements();
    if (offset % length == 0 && size % length == 0)
      std::tie(piece, lane, words) =
          std::tuple(slice.getSource(), offset / length, size / length);
  }
  Value all = b.createOrFold<vector::BitCastOp>(
      VectorType::get(words, type.getElementType()), piece);
  if (words == 1)
    return vector::BroadcastOp::create(b, type, all);
  return vector::ShuffleOp::create(
      b, all, all, SmallVector<int64_t>(type.getNumElements(), lane));
}

/// Only the last step of a group names the instruction.
static void markStep(vector::ContractionOp step, const DotInstruction &dot,
                     bool isLast) {
  Builder b(step);
  if (isLast)
    step->setDiscardableAttr(kDotAttrName, b.getStringAttr(dot.name));
  else
    step->setDiscardableAttr(kPartialAttrName, b.getUnitAttr());
}

Value qops::emitDot(ScalarBuilder &b, const DotInstruction &dot,
                    ArrayRef<Value> x, ArrayRef<Value> w, Value sums) {
  auto type = cast<VectorType>(sums.getType());
  if (dot.operands == DotOperands::F32) {
    Value splat = broadcastWord(b, x.front(), type);
    return dot.name == "mul" ? b.add(sums, b.mul(splat, w.front()))
                             : math::FmaOp::create(b, splat, w.front(), sums);
  }
  AffineExpr n = b.getAffineDimExpr(0), k = b.getAffineDimExpr(1);
  for (size_t step : llvm::seq(x.size())) {
    Value input = b.convert(x[step], b.getI32Type(), dot.isInputSigned());
    auto shape = VectorType::get({type.getNumElements(), dot.depth},
                                 getElementTypeOrSelf(w[step]));
    Value weights = b.convert(vector::ShapeCastOp::create(b, shape, w[step]),
                              b.getI32Type(), dot.areWeightsSigned());
    auto contract = vector::ContractionOp::create(
        b, input, weights, sums,
        ArrayRef<ArrayRef<AffineExpr>>{{k}, {n, k}, {n}},
        ArrayRef{vector::IteratorType::parallel,
                 vector::IteratorType::reduction});
    markStep(contract, dot, step + 1 == x.size());
    sums = contract;
  }
  return sums;
}

/// Adds to each lane of `sums` the products of its own part of `x` and `w`.
static vector::ContractionOp contractLanes(ScalarBuilder &b, Value x,
                                           bool isInputSigned, Value w,
                                           Value sums) {
  auto type = cast<VectorType>(sums.getType()),
       flat = cast<VectorType>(x.getType());
  int64_t lanes = type.getNumElements();
  auto shape = VectorType::get({lanes, flat.getNumElements() / lanes},
                               flat.getElementType());
  Value input = b.convert(vector::ShapeCastOp::create(b, shape, x),
                          type.getElementType(), isInputSigned);
  Value weights = b.convert(vector::ShapeCastOp::create(b, shape, w),
                            type.getElementType());
  AffineExpr n = b.getAffineDimExpr(0), k = b.getAffineDimExpr(1);
  return vector::ContractionOp::create(
      b, input, weights, sums,
      ArrayRef<ArrayRef<AffineExpr>>{{n, k}, {n, k}, {n}},
      ArrayRef{vector::IteratorType::parallel,
               vector::IteratorType::reduction});
}

Value qops::emitLanewiseDot(ScalarBuilder &b, const DotInstruction &dot,
                            ArrayRef<Value> x, ArrayRef<Value> w, Value sums) {
  for (size_t step : llvm::seq(x.size())) {
    vector::ContractionOp contract =
        contractLanes(b, x[step], dot.isInputSigned(), w[step], sums);
    markStep(contract, dot, step + 1 == x.size());
    sums = contract;
  }
  return sums;
}

Value qops::emitMatrixDot(ScalarBuilder &b, const DotInstruction &dot, Value x,
                          Value w, Value sums) {
  auto toMatrix = [&](Value flat, bool isSigned) {
    auto type = cast<VectorType>(flat.getType());
    auto shape = VectorType::get({dot.rows, type.getNumElements() / dot.rows},
                                 type.getElementType());
    return b.convert(b.createOrFold<vector::ShapeCastOp>(shape, flat),
                     b.getI32Type(), isSigned);
  };
  Value input = toMatrix(x, dot.isInputSigned());
  Value weights = toMatrix(w, dot.areWeightsSigned());
  AffineExpr m, n, k;
  bindDims(b.getContext(), m, n, k);
  auto contract = vector::ContractionOp::create(
      b, input, weights, toMatrix(sums, /*isSigned=*/true),
      ArrayRef<ArrayRef<AffineExpr>>{{m, k}, {n, k}, {m, n}},
      ArrayRef{vector::IteratorType::parallel, vector::IteratorType::parallel,
               vector::IteratorType::reduction});
  contract->setDiscardableAttr(kDotAttrName, b.getStringAttr(dot.name));
  return vector::ShapeCastOp::create(b, sums.getType(), contract);
}

namespace {
/// The operands of a step, as the instruction takes them: two whole registers.
struct Step {
  Value x, w;
};

class DotSelector {
public:
  DotSelector(ScalarBuilder &b, const CpuTarget &target,
              const DotInstruction &dot, bool emulate)
      : b(b), target(target), dot(dot), isPortable(emulate) {}

  Value select(vector::ContractionOp last);

private:
  Step getStep(vector::ContractionOp op);
  Value call(StringRef intrinsic, Type result, ValueRange operands);
  Value multiplyNeighbours(Value x, Value w, int64_t count, bool isInputSigned);
  Value emulate(Step step);
  Value multiplyPairs(Step step);

  ScalarBuilder &b;
  const CpuTarget &target;
  const DotInstruction &dot;
  bool isPortable;
};
} // namespace

Value qops::getAddress(ScalarBuilder &b, Value buffer, Value index) {
  auto pointer = b.getType<LLVM::LLVMPointerType>();
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(b, buffer);
  Value start =
      LLVM::IntToPtrOp::create(b, pointer, b.convert(base, b.getI64Type()));
  return LLVM::GEPOp::create(b, pointer, getElementTypeOrSelf(buffer), start,
                             ValueRange(b.convert(index, b.getI64Type())));
}

/// A copy of `value` if that is a marked load. It is volatile, so that LLVM
/// folds each copy into its instruction instead of merging them.
static Value loadAgain(ScalarBuilder &b, Value value) {
  auto load = value.getDefiningOp<vector::LoadOp>();
  if (!load || !load->hasAttr(kMemoryOperandAttrName))
    return value;
  Value address = getAddress(b, load.getBase(), load.getIndices().front());
  return LLVM::LoadOp::create(b, load.getType(), address, /*alignment=*/1,
                              /*isVolatile=*/true);
}

Step DotSelector::getStep(vector::ContractionOp op) {
  // These fold into the vectors that were extended, or else into constants.
  Type narrow = getElementType(b, dot.operands);
  Value x = b.convert(op.getLhs(), narrow), w = b.convert(op.getRhs(), narrow);
  auto shaped = cast<VectorType>(w.getType());
  auto flat = VectorType::get(shaped.getNumElements(), shaped.getElementType());
  w = b.createOrFold<vector::ShapeCastOp>(flat, w);
  if (x.getType() == shaped) {
    x = b.createOrFold<vector::ShapeCastOp>(flat, x);
    if (auto flip = x.getDefiningOp<arith::XOrIOp>())
      if (Value mask = loadAgain(b, flip.getRhs()); mask != flip.getRhs())
        x = arith::XOrIOp::create(b, flip.getLhs(), mask);
    return {x, loadAgain(b, w)};
  }
  Value splat =
      broadcastWord(b, x,
                    VectorType::get(shaped.getDimSize(0),
                                    b.getIntegerType(8 * dot.getStepBytes())));
  return {vector::BitCastOp::create(b, flat, splat), w};
}

Value DotSelector::call(StringRef intrinsic, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(b, result, b.getStringAttr(intrinsic),
                                       operands)
      .getResult(0);
}

/// The `i32` sums of each `count` neighbouring products.
Value DotSelector::multiplyNeighbours(Value x, Value w, int64_t count,
                                      bool isInputSigned) {
  int64_t lanes = cast<VectorType>(x.getType()).getNumElements() / count;
  Value sum;
  for (int64_t k : llvm::seq(count)) {
    auto picks = llvm::map_to_vector(llvm::seq(lanes),
                                     [&](int64_t n) { return n * count + k; });
    auto take = [&](Value all, bool isSigned) {
      return b.convert(vector::ShuffleOp::create(b, all, all, picks),
                       b.getI32Type(), isSigned);
    };
    Value input = take(x, isInputSigned);
    Value product = b.mul(input, take(w, dot.areWeightsSigned()));
    sum = sum ? b.add(sum, product) : product;
  }
  return sum;
}

/// The products of an instruction that does not saturate.
Value DotSelector::emulate(Step step) {
  if (dot.rows > 1) {
    // Each lane gets the row and the column that meet in it.
    SmallVector<int64_t> rows, columns;
    for (int64_t lane : llvm::seq(dot.rows * dot.rows))
      for (int64_t k : llvm::seq(dot.depth)) {
        rows.push_back(lane / dot.rows * dot.depth + k);
        columns.push_back(lane % dot.rows * dot.depth + k);
      }
    step.x = vector::ShuffleOp::create(b, step.x, step.x, rows);
    step.w = vector::ShuffleOp::create(b, step.w, step.w, columns);
  }
  return multiplyNeighbours(step.x, step.w, dot.depth, dot.isInputSigned());
}

/// The 16-bit results of a saturating instruction.
Value DotSelector::multiplyPairs(Step step) {
  if (!isPortable)
    return call(dot.intrinsic,
                VectorType::get(2 * target.getLanes(), b.getI16Type()),
                {step.x, step.w});
  Value pairs = multiplyNeighbours(step.x, step.w, 2, /*isInputSigned=*/false);
  pairs = b.min(pairs, b.like(pairs, INT16_MAX));
  return b.convert(b.max(pairs, b.like(pairs, INT16_MIN)), b.getI16Type());
}

Value DotSelector::select(vector::ContractionOp last) {
  if (getElementTypeOrSelf(last.getType()).isInteger(16))
    return b.add(last.getAcc(), multiplyPairs(getStep(last)));
  SmallVector<Step> steps;
  Value sums;
  for (vector::ContractionOp op = last;
       op && (op == last || op->hasAttr(kPartialAttrName));
       op = sums.getDefiningOp<vector::ContractionOp>()) {
    steps.insert(steps.begin(), getStep(op));
    sums = op.getAcc();
  }
  auto type = VectorType::get(cast<VectorType>(sums.getType()).getNumElements(),
                              b.getI32Type());
  sums = b.createOrFold<vector::ShapeCastOp>(type, sums);
  auto [x, w] = steps.front();
  if (!dot.saturates) {
    if (isPortable)
      return b.add(sums, emulate(steps.front()));
    // LLVM indexes only the last operand of `sdot` and `udot`.
    if (dot.stepsPerLoad > 1 && dot.rows == 1 &&
        dot.isInputSigned() == dot.areWeightsSigned())
      std::swap(x, w);
    return dot.accumulates ? call(dot.intrinsic, type, {sums, x, w})
                           : b.add(sums, call(dot.intrinsic, type, {x, w}));
  }

  // The weights were grouped so that neither these pairs nor their sum
  // overflow.
  Value total = multiplyPairs(steps.front());
  for (const Step &step : llvm::drop_begin(steps))
    total = b.add(total, multiplyPairs(step));
  Value ones = b.like(total, 1);
  return b.add(sums, isPortable ? multiplyNeighbours(total, ones, 2,
                                                     /*isInputSigned=*/true)
                                : call(target.findDot("vpmaddwd")->intrinsic,
                                       type, {total, ones}));
}

/// Any other op is left to upstream's lowering, which gives the same sums.
static bool hasShapeOf(vector::ContractionOp op, const DotInstruction &dot,
                       const CpuTarget &target) {
  auto sums = dyn_cast<VectorType>(op.getType());
  if (sums && sums.getElementType().isInteger(16))
    return dot.saturates &&
           sums.getShape() == ArrayRef{2 * target.getLanes()} &&
           op.getRhsType().getShape() ==
               ArrayRef<int64_t>{2 * target.getLanes(), 2};
  return sums && sums.getNumElements() == target.getLanes() &&
         op.getRhsType().getShape() ==
             ArrayRef<int64_t>{target.getLanes() / dot.rows, dot.depth};
}

void qops::selectDots(Operation *root, const CpuTarget &target, bool emulate) {
  root->walk([&](vector::ContractionOp op) {
    auto name = op->getAttrOfType<StringAttr>(kDotAttrName);
    const DotInstruction *dot = name ? target.findDot(name) : nullptr;
    if (!dot || dot->operands == DotOperands::F32 ||
        !hasShapeOf(op, *dot, target))
      return;
    ScalarBuilder b(op.getLoc(), op);
    Value sums = DotSelector(b, target, *dot, emulate).select(op);
    op.replaceAllUsesWith(
        b.createOrFold<vector::ShapeCastOp>(op.getType(), sums));
    op.erase();
  });
}
