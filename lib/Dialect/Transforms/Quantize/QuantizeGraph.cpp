//===- QuantizeGraph.cpp - A float graph becomes a quantized one ----------===//
//
//                                        %q = qops.quantize %x
//   %0 = qops.conv2d %x, %w              %0 = qops.conv2d %q, %w8 -> u8
//   %1 = qops.relu %0              =>    %2 = qops.max_pool2d %0
//   %2 = qops.max_pool2d %1              %y = qops.conv2d %2, %v8 -> f32
//   %y = qops.conv2d %2, %v
//
// This only rounds the operands of arithmetic ops, each with a quantize and a
// dequantize, and Fusion.h does the rest. A tensor is rounded once, before any
// ops that only select from it, so these need no requantize. One that no
// quantized op reads is never rounded.
//
//===----------------------------------------------------------------------===//

#include "../Qdq/Fusion.h"
#include "../Qdq/Matchers.h"
#include "../Rewriting.h"
#include "CalibrationTable.h"
#include "Names.h"
#include "Offline.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Dialect/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::qops {
#define GEN_PASS_DEF_QUANTIZEGRAPHPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Reads `\2C` as a comma and so on, since option syntax claims some
/// characters.
static std::string unescape(StringRef text) {
  std::string result, byte;
  while (!text.empty()) {
    bool isEscape = text.size() >= 3 && text.front() == '\\' &&
                    llvm::tryGetFromHex(text.substr(1, 2), byte);
    result += isEscape ? byte.front() : text.front();
    text = text.drop_front(isEscape ? 3 : 1);
  }
  return result;
}

/// Marks the ops that `names` stand for. The mark holds the name, since printed
/// IR may have lost the location by the time that the pass runs again.
static LogicalResult markExcluded(ModuleOp module,
                                  ArrayRef<std::string> names) {
  llvm::StringMap<SmallVector<Operation *>> ops;
  module.walk([&](Operation *op) {
    if (op->getNumResults() == 0)
      return;
    ops[op->getName().getStringRef()].push_back(op);
    for (StringRef name : getNames(op))
      ops[name].push_back(op);
    if (auto marks = op->getAttrOfType<ArrayAttr>(kKeepFloatAttrName))
      for (Attribute mark : marks)
        if (auto name = dyn_cast<StringAttr>(mark))
          ops[name].push_back(op);
  });

  for (const std::string &name : llvm::map_range(names, unescape)) {
    if (!ops.contains(name)) {
      InFlightDiagnostic error = emitError(module.getLoc())
                                 << "cannot exclude '" << name
                                 << "': no op has that name";
      auto distance = [&](StringRef other) {
        return other.edit_distance(name);
      };
      auto nearest =
          llvm::min_element(ops.keys(), [&](StringRef a, StringRef b) {
            return std::pair(distance(a), a) < std::pair(distance(b), b);
          });
      if (!ops.empty())
        error << "; the nearest is '" << *nearest << "'";
      return error;
    }
    for (Operation *op : ops[name]) {
      SetVector<Attribute> marks;
      if (auto old = op->getAttrOfType<ArrayAttr>(kKeepFloatAttrName))
        marks.insert_range(old);
      marks.insert(StringAttr::get(module.getContext(), name));
      if (isa_and_present<QopsDialect>(op->getDialect()))
        op->setAttr(kKeepFloatAttrName,
                    ArrayAttr::get(module.getContext(), marks.getArrayRef()));
    }
  }
  return success();
}

/// Whether `op` is from upstream, and computes floats from an activation.
static bool isFloatGlue(Operation *op) {
  SmallVector<Value> inputs;
  if (isa<linalg::LinalgOp, linalg::SoftmaxOp>(op))
    inputs = cast<DestinationStyleOpInterface>(op).getDpsInputs();
  else if (op->hasTrait<OpTrait::Elementwise>())
    inputs = op->getOperands();
  return llvm::any_of(op->getResults(), isFloatTensor) &&
         llvm::any_of(inputs, [](Value input) {
           return isFloatTensor(input) && !isMadeFromConstant(input);
         });
}

/// The use through which `operand` comes from the tensor that is to be rounded.
static OpOperand &skipSelections(OpOperand &operand) {
  OpOperand *use = &operand;
  for (Operation *op = use->get().getDefiningOp();
       isSelection(op) && !isLayerActivation(op) &&
       !op->hasAttr(kKeepFloatAttrName);
       op = use->get().getDefiningOp())
    use = &op->getOpOperand(0);
  return *use;
}

static bool isWeights(OpOperand &operand) {
  Operation *op = operand.getOwner();
  return operand.getOperandNumber() == 1 && isa<WeightedOpInterface>(op) &&
         (!isa<MatmulOp>(op) || isMadeFromConstant(operand.get()));
}

static StringRef findObstacle(Operation *op) {
  if (auto fc = dyn_cast<FullyConnectedOp>(op); fc && fc.getRoundOperands())
    return "it rounds its operands to 16 bits";
  for (OpOperand &operand : getArithmeticOperands(op)) {
    std::optional<ConstantData> data =
        getConstantStorage(skipSelections(operand).get());
    if (data && !llvm::all_of(data->getElements<float>(),
                              [](float value) { return std::isfinite(value); }))
      return "a constant operand is not finite";
  }
  if (auto weighted = dyn_cast<WeightedOpInterface>(op)) {
    MLIRContext *context = op->getContext();
    Type anyCode = DynamicType::get(context, Storage::U8, std::nullopt);
    Type weights = getConstantStorage(weighted.getWeights())
                       ? getUnscaledType(context, 0)
                       : anyCode;
    if (getLargestSum(anyCode, weights, getDepth(weighted)) > INT32_MAX)
      return "its sums could overflow i32";
  }
  return "";
}

namespace {
class Rounder {
public:
  Rounder(llvm::MapVector<Value, StringAttr> names,
          std::optional<CalibrationTable> table, RowwiseType rows,
          PassReport &report)
      : names(std::move(names)), table(std::move(table)), rows(rows),
        report(report) {
    for (auto [tensor, name] : this->names)
      if (this->table && this->table->contains(name))
        calibrated.insert(tensor.getParentBlock());
  }

  LogicalResult visit(Operation *op) {
    if (isFloatGlue(op))
      report.remark(op, "stays float: it has no quantized form");
    bool isLookup = isa<EmbeddingBagOp, GatherOp>(op);
    if ((!isArithmetic(op) && !isLookup) || !isFloatTensor(op->getOperand(0)) ||
        op->hasAttr(kKeepFloatAttrName) || isLayerActivation(op))
      return success();
    StringRef why =
        isLookup ? roundTable(op->getOpOperand(0)) : findObstacle(op);
    if (!why.empty())
      report.remark(op, "stays float: " + why);
    if (!why.empty() || isLookup)
      return success();

    for (OpOperand &operand :
         getArithmeticOperands(op).drop_back(Clamp::of(op) ? 1 : 0)) {
      if (isWeights(operand))
        roundWeights(operand);
      else if (failed(roundActivation(skipSelections(operand), op)))
        return failure();
    }
    return success();
  }

  /// Erases the float constants that nothing uses any more.
  void eraseLeftovers() { eraseWithDeadProducers(leftovers); }

private:
  /// What tells apart two roundings of one tensor, besides a weight axis.
  static constexpr int64_t kAsActivation = -1, kAsVector = -2, kAsTable = -3;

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
    return DynamicType::get(context, Storage::U8, std::nullopt);
  }

  LogicalResult roundActivation(OpOperand &use, Operation *user) {
    if (findOperandObstacle("", use.get()).empty())
      return success();
    return success(round(
        use, kAsActivation,
        [&](ImplicitLocOpBuilder &b, Value tensor) -> Value {
          if (getConstantStorage(tensor))
            return quantizeConstant(b, tensor, kActivationScheme, std::nullopt);
          Type element = chooseElementType(tensor, user);
          if (!element)
            return {};
          report.count("activations quantized");
          return QuantizeOp::create(
              b, cast<RankedTensorType>(tensor.getType()).clone(element),
              tensor,
              /*scale=*/Value(), /*zero_point=*/Value());
        }));
  }

  llvm::MapVector<Value, StringAttr> names;
  std::optional<CalibrationTable> table;
  RowwiseType rows;
  PassReport &report;
  /// The blocks with a tensor that the table names.
  DenseSet<Block *> calibrated;
  DenseMap<std::pair<Value, int64_t>, Value> rounded;
  SmallVector<Operation *> leftovers;
};

struct QuantizeGraphPass final
    : qops::impl::QuantizeGraphPassBase<QuantizeGraphPass> {
  using Base::Base;

  void runOnOperation() override {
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
    Rounder rounder(
        std::move(names), std::move(table),
        RowwiseType::get(&getContext(), embeddingBits, RowFormat::Fused),
        report);
    for (Operation *op : getOpsInOrder(module))
      if (failed(rounder.visit(op)))
        return failure();
    rounder.eraseLeftovers();
    for (Operation *op : getOpsInOrder(module))
      fuseWithProducers(op, report);
    return success();
  }
};
} // namespace
