//===- QuantizeGraph.cpp - A float graph becomes a quantized one ----------===//
//
//                                        %q = qops.quantize %x
//   %0 = qops.conv2d %x, %w              %0 = qops.conv2d %q, %w8 -> u8
//   %1 = qops.relu %0              =>    %2 = qops.max_pool2d %0
//   %2 = qops.max_pool2d %1              %y = qops.conv2d %2, %v8 -> f32
//   %y = qops.conv2d %2, %v
//
// Scope.h says which ops to quantize. This pass "rounds" their operands, by
// inserting a quantize and a dequantize (a QDQ pair), and Fusion.h then makes
// the integer ops. A tensor is rounded once, before any ops that only select
// from it, so these need no requantize. One that no quantized op reads is never
// rounded. Last, the inputs of FCs that have no calibrated range get a scale
// for each row.
//
//===----------------------------------------------------------------------===//

#include "CalibrationTable.h"
#include "Dialect/Transforms/Qdq/Fusion.h"
#include "Dialect/Transforms/Qdq/Matchers.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Names.h"
#include "Offline.h"
#include "RowScales.h"
#include "Scope.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Dialect/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qops {
#define GEN_PASS_DEF_QUANTIZEGRAPHPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// A layer that takes an add as its bias now makes the add's tensor, so it gets
/// the add's name before its own.
static void fuseKeepingName(Operation *op, PassReport &report) {
  if (!isBiasAdd(op) || op->use_empty())
    return fuseWithProducers(op, report);
  Location add = op->getLoc();
  OpOperand &use = *op->use_begin();
  fuseWithProducers(op, report);
  if (auto layer = use.get().getDefiningOp<WeightedOpInterface>())
    layer->setLoc(FusedLoc::get(add.getContext(), {add, layer.getLoc()}));
}

static Type getRunTimeType(MLIRContext *context) {
  return DynamicType::get(context, Storage::U8, std::nullopt);
}

namespace {
class Rounder {
public:
  Rounder(const Scope &scope, llvm::MapVector<Value, StringAttr> names,
          std::optional<CalibrationTable> table, RowwiseType rows,
          PassReport &report)
      : scope(scope), names(std::move(names)), table(std::move(table)),
        rows(rows), report(report) {
    for (auto [tensor, name] : this->names)
      if (this->table && this->table->contains(name))
        calibrated.insert(tensor.getParentBlock());
  }

  LogicalResult visit(Operation *op) {
    bool isLookup = op->hasTrait<TableLookup>() &&
                    isFloatTensor(op->getOperand(0)) &&
                    !op->hasAttr(kKeepFloatAttrName);
    StringRef why =
        isLookup ? roundTable(op->getOpOperand(0)) : scope.getObstacle(op);
    if (!why.empty())
      floatOps[{op->getName(), why}].push_back(op);
    if (!scope.contains(op))
      return success();

    for (OpOperand &operand :
         getOperandsToQuantize(cast<ArithmeticOpInterface>(op))) {
      if (isWeights(operand))
        roundWeights(operand);
      else if (failed(roundActivation(operand)))
        return failure();
    }
    return success();
  }

  /// Makes one remark for each kind of op and cause, since a transformer has
  /// hundreds of float ops.
  void remarkOnFloatOps() {
    for (const auto &[cause, ops] : floatOps) {
      std::string others;
      if (ops.size() > 1)
        others = llvm::formatv(" (and {0} more)", ops.size() - 1);
      report.remark(ops.front(), "stays float: " + cause.second + others);
    }
  }

  /// Whether `op` is a quantize that is to get a scale for each row.
  bool isForRows(Operation *op) const { return rowQuantizes.contains(op); }

  /// Erases the float constants that nothing uses any more.
  void eraseLeftovers() { eraseWithDeadProducers(leftovers); }

private:
  /// The roles in which one tensor may be rounded. That of weights is their
  /// axis.
  static constexpr int64_t kAsActivation = -1, kAsVector = -2, kAsTable = -3,
                           kAsRows = -4;

  /// Puts `quantize` and a dequantize between `use` and its value, or shares
  /// those of an earlier use in the same `role`. False if `quantize` gives
  /// null.
  bool round(OpOperand &use, int64_t role,
             function_ref<Value(ImplicitLocOpBuilder &, Value)> quantize) {
    Value value = use.get();
    Value &result = rounded[{value, role}];
    if (!result) {
      ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
      b.setInsertionPointAfterValue(value);
      Value quantized = quantize(b, value);
      if (!quantized)
        return false;
      result = DequantizeOp::create(b, value.getType(), quantized);
      leftovers.push_back(value.getDefiningOp());
    }
    use.set(result);
    return true;
  }

  StringRef roundTable(OpOperand &use) {
    auto type = cast<RankedTensorType>(use.get().getType());
    if (getDequantized(use.get()))
      return "";
    if (!getConstantStorage(use.get()))
      return "its table is not constant";
    if (type.getRank() < 2 || type.getShape().back() % rows.getCodesPerByte())
      return "its rows do not fill whole bytes";
    if (!round(use, kAsTable, [&](ImplicitLocOpBuilder &b, Value table) {
          return quantizeTable(b, table, rows);
        }))
      return "a row or its parameters are not finite";
    report.count("tables made row-wise");
    return "";
  }

  void roundWeights(OpOperand &use) {
    std::optional<int64_t> axis =
        cast<WeightedOpInterface>(use.getOwner()).getWeightChannelAxis();
    if (findOperandObstacle("", use.get(), axis).empty())
      return;
    round(use, axis.value_or(kAsVector),
          [&](ImplicitLocOpBuilder &b, Value weights) -> Value {
            if (getConstantStorage(weights)) {
              report.count("weights quantized offline");
              return quantizeConstant(b, weights, kWeightScheme, axis);
            }
            report.count("weights quantized at run time");
            auto type =
                cast<RankedTensorType>(weights.getType())
                    .clone(DynamicType::get(b.getContext(), Storage::I8, axis));
            auto params = ChooseParamsOp::create(
                b, TypeRange(ArrayRef(getPartTypes(type)).drop_front()),
                weights, StorageAttr::get(b.getContext(), Storage::I8),
                /*symmetric=*/true,
                /*reduce_range=*/false,
                axis ? b.getI64IntegerAttr(*axis) : IntegerAttr());
            return QuantizeOp::create(b, type, weights, params.getScale(),
                                      params.getZeroPoint());
          });
  }

  /// The element type to round `tensor` to for `user`; null after an error.
  Type chooseElementType(Value tensor, Operation *user) {
    MLIRContext *context = user->getContext();
    StringAttr name = names.lookup(tensor);
    if (table && name) {
      if (auto found = table->find(name); found != table->end())
        return chooseQuantization(context, found->second, kActivationScheme)
            .getElementType(context);
      // Calibration sees all of the body of one function, and nothing else.
      if (calibrated.empty() || calibrated.contains(tensor.getParentBlock())) {
        emitError(user->getLoc())
            << "the calibration table has no range for '" << name.getValue()
            << "', an input of this '" << user->getName() << "'";
        return {};
      }
    }
    if (table)
      report.remark(user, "has an input that calibration could not see, whose "
                          "parameters are chosen at run time");
    return getRunTimeType(context);
  }

  LogicalResult roundActivation(OpOperand &operand) {
    OpOperand &use = scope.findUseToRound(operand);
    if (findOperandObstacle("", use.get()).empty())
      return success();
    if (getConstantStorage(use.get()))
      return success(round(use, kAsActivation,
                           [&](ImplicitLocOpBuilder &b, Value constant) {
                             return quantizeConstant(
                                 b, constant, kActivationScheme, std::nullopt);
                           }));
    bool needsRows =
        canTakeRowScales(operand) && scope.followsNormalization(operand.get());
    Type element = needsRows ? getRunTimeType(operand.get().getContext())
                             : chooseElementType(use.get(), operand.getOwner());
    if (!element)
      return failure();
    bool byRows = isa<DynamicType>(element) && canTakeRowScales(operand);
    return success(
        round(byRows ? operand : use, byRows ? kAsRows : kAsActivation,
              [&](ImplicitLocOpBuilder &b, Value tensor) -> Value {
                report.count("activations quantized");
                auto quantize = QuantizeOp::create(
                    b, cast<RankedTensorType>(tensor.getType()).clone(element),
                    tensor, /*scale=*/Value(), /*zero_point=*/Value());
                if (byRows)
                  rowQuantizes.insert(quantize);
                return quantize;
              }));
  }

  const Scope &scope;
  llvm::MapVector<Value, StringAttr> names;
  std::optional<CalibrationTable> table;
  RowwiseType rows;
  PassReport &report;
  /// The blocks with a tensor that the table names.
  DenseSet<Block *> calibrated;
  DenseMap<std::pair<Value, int64_t>, Value> rounded;
  SmallVector<Operation *> leftovers;
  DenseSet<Operation *> rowQuantizes;
  llvm::MapVector<std::pair<OperationName, StringRef>, SmallVector<Operation *>>
      floatOps;
};

struct QuantizeGraphPass final
    : qops::impl::QuantizeGraphPassBase<QuantizeGraphPass> {
  using Base::Base;

  void runOnOperation() override {
    widenFloats(getOperation());
    if (failed(quantize(getOperation())))
      signalPassFailure();
  }

  LogicalResult quantize(ModuleOp module) {
    if (!llvm::is_contained({8U, 4U, 2U}, embeddingBits.getValue()))
      return emitError(module.getLoc())
             << "embedding-bits is " << embeddingBits.getValue()
             << ", expected 8, 4 or 2";
    std::optional<CalibrationTable> table;
    if (!calibration.empty())
      if (llvm::Error error = readCalibrationTable(calibration).moveInto(table))
        return emitError(UnknownLoc::get(&getContext()),
                         toString(std::move(error)));
    llvm::MapVector<Value, StringAttr> names = nameTensors(module);
    if (failed(markExcluded(module, exclude)))
      return failure();

    PassReport report(*this, remarks);
    Scope scope(module);
    Rounder rounder(
        scope, std::move(names), std::move(table),
        RowwiseType::get(&getContext(), embeddingBits, RowFormat::Fused),
        report);
    for (Operation *op : getOpsInOrder(module))
      if (failed(rounder.visit(op)))
        return failure();
    rounder.remarkOnFloatOps();
    rounder.eraseLeftovers();
    for (Operation *op : getOpsInOrder(module))
      if (scope.getObstacle(op).empty() && !rounder.isForRows(op))
        fuseKeepingName(op, report);
    // Listed anew, since fusion may erase an op whose result goes nowhere.
    for (Operation *op : getOpsInOrder(module))
      if (isa<QuantizeOp>(op) && rounder.isForRows(op))
        useRowScales(cast<QuantizeOp>(op));
    return success();
  }
};
} // namespace
