//===- QopsToLinalg.cpp - The --qops-lower-to-linalg pass -----------------===//
//
// A 1:N conversion, in which each quantized value becomes its parts:
//
//   @f(%q: tensor<8x!qops.dynamic<u8>>)
//     =>  @f(%q: tensor<8xi8>, %scale: tensor<f32>, %zero: tensor<i32>)
//
//===----------------------------------------------------------------------===//

#include "OpLowering.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Iterators.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Dialect/IR/SubChannel.h"
#include "qops/Dialect/Kernel/Ops.h"
#include "llvm/Support/Regex.h"

namespace mlir::qops {
#define GEN_PASS_DEF_LOWERTOLINALGPASS
#include "qops/Conversion/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static bool isQuantized(Type type) {
  return isWrapped(type) ||
         isa<quant::QuantizedType>(getElementTypeOrSelf(type));
}

/// The types of an op's operands, results, block arguments and signature.
static SmallVector<Type> getTypesOf(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(types, block.getArgumentTypes());
  if (auto function = dyn_cast<FunctionOpInterface>(op)) {
    llvm::append_range(types, function.getArgumentTypes());
    llvm::append_range(types, function.getResultTypes());
  }
  return types;
}

/// Whether `op` carries a value along without looking at its elements.
static bool onlyCarries(Operation *op) {
  return isa<func::FuncOp, func::CallOp, func::ReturnOp, scf::ForOp, scf::IfOp,
             scf::WhileOp, scf::IndexSwitchOp, scf::YieldOp, scf::ConditionOp,
             tensor::CastOp, tensor::DimOp>(op);
}

/// Whether `op` does to `!quant.uniform` elements what it does to their
/// storage.
static bool onlyMoves(Operation *op) {
  return isa<arith::SelectOp, tensor::CollapseShapeOp, tensor::ConcatOp,
             tensor::EmptyOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp,
             tensor::InsertSliceOp, tensor::ReshapeOp>(op);
}

LogicalResult qops::checkQuantizedTypes(Operation *op) {
  for (Type type : getTypesOf(op)) {
    if (!isQuantized(type))
      continue;
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor)
      return op->emitOpError()
             << "uses " << type
             << ", expected quantized values in a ranked tensor";
    if (failed(verifyQuantizedType(tensor, [&] {
          return op->emitOpError() << "uses a tensor that ";
        })))
      return failure();
    if (SubChannelTensor::of(tensor))
      return op->emitOpError() << "uses a sub-channel type, expected "
                                  "--qops-pack-sub-channel to have run";
    if (onlyCarries(op) ||
        isa_and_present<QopsDialect, quant::QuantDialect>(op->getDialect()))
      continue;
    std::optional<Quantization> q = Quantization::of(type);
    if (!q || q->isDynamic)
      return op->emitOpError()
             << "uses " << type
             << ", which only qops and func ops, scf control flow, tensor.dim "
                "and tensor.cast may; use qops.unwrap";
    if (!onlyMoves(op) || (q->axis && !isa<arith::SelectOp>(op)))
      return op->emitOpError() << "uses " << type
                               << ", whose parameters it cannot follow; use "
                                  "quant.scast or qops.dequantize";
  }
  return success();
}

/// Gives an assertion of the input the message that the reference does. One
/// from an earlier lowering names its op already.
static void locateAssertion(Operation *op) {
  auto withValues = dyn_cast<AssertOp>(op);
  auto plain = dyn_cast<cf::AssertOp>(op);
  if (!withValues && !plain)
    return;
  std::string message(plain ? plain.getMsg() : withValues.getMessage());
  if (llvm::Regex("(^|: )'[a-z]+\\.[a-z0-9_]+' op ").match(message))
    return;
  std::string subject = getLocationPrefix(op->getLoc()) + "'" +
                        op->getName().getStringRef().str() + "' op failed: ";
  if (plain)
    plain.setMsg(subject + message);
  else
    withValues.setMessage(CheckMessage::escape(subject) + message);
}

/// Folding leaves constants behind, and `errors=none` the checks' conditions.
static void eraseUnused(ModuleOp module, const DenseSet<Operation *> &foreign) {
  module.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if ((!foreign.contains(op) || op->hasTrait<OpTrait::ConstantLike>()) &&
        isOpTriviallyDead(op))
      op->erase();
  });
}

/// `attributes`, one dictionary for each of `types`, repeated for their parts.
static ArrayAttr spreadOverParts(ArrayAttr attributes, TypeRange types,
                                 const TypeConverter &converter) {
  if (!attributes)
    return {};
  SmallVector<Attribute> spread;
  for (auto [dictionary, type] : llvm::zip(attributes, types)) {
    SmallVector<Type> parts;
    (void)converter.convertType(type, parts);
    spread.append(parts.size(), dictionary);
  }
  return ArrayAttr::get(attributes.getContext(), spread);
}

static LogicalResult dropCheckValues(AssertOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<cf::AssertOp>(op, op.getCondition(),
                                            getCheckMessage(op).text);
  return success();
}

namespace {
/// Runs an op that `onlyMoves` on the storage.
struct MoveStorage : ConversionPattern {
  MoveStorage(const TypeConverter &converter, MLIRContext *context)
      : ConversionPattern(converter, MatchAnyOpTypeTag(), /*benefit=*/1,
                          context) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const final {
    if (!onlyMoves(op))
      return rewriter.notifyMatchFailure(op, "does more than move elements");
    if (failed(checkQuantizedTypes(op)))
      return failure();
    SmallVector<Value> storage = llvm::map_to_vector(
        operands, [](ValueRange parts) { return parts[0]; });
    Type type = getPartTypes(op->getResult(0).getType()).front();
    rewriter.replaceOp(op, clone(rewriter, op, type, storage));
    return success();
  }
};

/// Upstream's signature conversion would leave attributes where they were.
struct SpreadSignature : OpConversionPattern<func::FuncOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(func::FuncOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const final {
    const TypeConverter &converter = *getTypeConverter();
    FunctionType type = op.getFunctionType();
    TypeConverter::SignatureConversion arguments(type.getNumInputs());
    SmallVector<Type> results;
    if (failed(converter.convertSignatureArgs(type.getInputs(), arguments)) ||
        failed(converter.convertTypes(type.getResults(), results)))
      return rewriter.notifyMatchFailure(op, "has a type with no conversion");
    if (!op.isExternal())
      rewriter.applySignatureConversion(&op.front(), arguments, &converter);
    rewriter.modifyOpInPlace(op, [&] {
      op.setFunctionType(
          rewriter.getFunctionType(arguments.getConvertedTypes(), results));
      op.setArgAttrsAttr(
          spreadOverParts(op.getArgAttrsAttr(), type.getInputs(), converter));
      op.setResAttrsAttr(
          spreadOverParts(op.getResAttrsAttr(), type.getResults(), converter));
    });
    return success();
  }
};

struct LowerToLinalgPass
    : qops::impl::LowerToLinalgPassBase<LowerToLinalgPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(lower(getOperation())) ||
        (errors == ErrorMode::Status &&
         failed(convertAssertsToStatus(getOperation()))))
      signalPassFailure();
  }

  LogicalResult lower(ModuleOp module);
};
} // namespace

QopsTypeConverter::QopsTypeConverter() {
  addConversion([](Type type, SmallVectorImpl<Type> &parts) {
    llvm::append_range(parts, getPartTypes(type));
    return success();
  });
  addSourceMaterialization([](OpBuilder &b, Type type, ValueRange parts,
                              Location loc) -> Value {
    return UnrealizedConversionCastOp::create(b, loc, type, parts).getResult(0);
  });
  addTargetMaterialization([](OpBuilder &b, TypeRange types, ValueRange value,
                              Location loc) -> SmallVector<Value> {
    return UnrealizedConversionCastOp::create(b, loc, types, value)
        .getResults();
  });
}

bool qops::isLoweredToLinalg(Operation *op) {
  return !isa_and_present<QopsDialect>(op->getDialect()) &&
         llvm::none_of(getTypesOf(op), isQuantized);
}

void qops::populateQopsToLinalgPatterns(const TypeConverter &converter,
                                        RewritePatternSet &patterns,
                                        const QopsToLinalgOptions &options) {
  LoweringPatterns lowerings(converter, patterns, options);
  addAttentionLowerings(lowerings);
  addElementwiseLowerings(lowerings);
  addEmbeddingLowerings(lowerings);
  addPoolLowerings(lowerings);
  addQuantizeLowerings(lowerings);
  addCacheLowerings(lowerings);
  addRotaryLowerings(lowerings);
  addShapeLowerings(lowerings);
  addWeightedLowerings(lowerings);
  patterns.add<MoveStorage, SpreadSignature>(converter, patterns.getContext());
  if (!options.keepCheckValues)
    patterns.add(dropCheckValues);
  populateCallOpTypeConversionPattern(patterns, converter);
  populateReturnOpTypeConversionPattern(patterns, converter);
  scf::populateSCFStructuralTypeConversions(converter, patterns);
}

LogicalResult LowerToLinalgPass::lower(ModuleOp module) {
  widenFloats(module);
  DenseSet<Operation *> foreign;
  WalkResult checked = module.walk([&](Operation *op) {
    if (isLoweredToLinalg(op))
      foreign.insert(op);
    return WalkResult(checkQuantizedTypes(op));
  });
  if (checked.wasInterrupted())
    return failure();
  module.walk(locateAssertion);

  ConversionTarget target(getContext());
  target.markUnknownOpDynamicallyLegal(isLoweredToLinalg);
  if (errors == ErrorMode::Values)
    target.addLegalOp<AssertOp>();
  QopsTypeConverter converter;
  RewritePatternSet patterns(&getContext());
  bool sawFailingCheck = false;
  populateQopsToLinalgPatterns(converter, patterns,
                               {errors != ErrorMode::None, &sawFailingCheck,
                                errors == ErrorMode::Values, keepKernelOps,
                                checkBagsLast});

  // Upstream's folders would erase a `quant.qcast` and `quant.dcast` pair.
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(
          applyFullConversion(module, target, std::move(patterns), config)) ||
      sawFailingCheck)
    return failure();
  eraseUnused(module, foreign);
  return success();
}
