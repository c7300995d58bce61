//===- NewOps.cpp - An opt tool with two more elementwise ops -------------===//
//
// The ops of NewOps.td join the qops dialect, with a verifier and a lowering
// written as the manual says. The graph passes are linked as they are.
//
//===----------------------------------------------------------------------===//

#include "Conversion/QopsToLinalg/Output.h"
#include "Dialect/IR/OpVerifier.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/Transforms/Passes.h"

#define GET_OP_CLASSES
#include "NewOps.h.inc"

#define GET_OP_CLASSES
#include "NewOps.cpp.inc"

using namespace mlir;
using namespace mlir::qops;

LogicalResult TestMulOp::verify() {
  OpVerifier check(*this);
  return success(
      check.areFloatOrQuantized({{"lhs", getLhs()}, {"rhs", getRhs()}}) &&
      check.hasQuantizedResult(kFloat | kQuantized8));
}

LogicalResult TestComplementOp::verify() {
  OpVerifier check(*this);
  return success(check.areFloatOrQuantized(Named("input", getInput())) &&
                 check.hasQuantizedResult(kFloat | kQuantized8));
}

/// The real value of one `element` of `operand`.
static Value getReal(OpLowering &b, const Operand &operand, Value element) {
  if (!operand.quantization)
    return element;
  return b.mul(b.center(element, operand.zeroPoint, *operand.quantization),
               operand.scale);
}

static Parts lowerMul(OpLowering &b, TestMulOp op) {
  Operand lhs = b.read(op.getLhs()), rhs = b.read(op.getRhs());
  Access left = {lhs.data, {}}, right = {rhs.data, {}};
  Output output(b, b.broadcast(left, right));
  return output.compute({left, right}, /*mayBeNaN=*/true, [&](ValueRange v) {
    Value x = getReal(b, lhs, v[0]), y = getReal(b, rhs, v[1]);
    return b.div(b.mul(x, y), output.getScale());
  });
}

static Parts lowerComplement(OpLowering &b, TestComplementOp op) {
  Operand input = b.read(op.getInput());
  Output output(b, b.sizes(input.data));
  return output.compute({b.each(input.data)}, /*mayBeNaN=*/true,
                        [&](ValueRange v) {
                          Value x = getReal(b, input, v[0]);
                          return b.div(b.sub(b.f32(1), x), output.getScale());
                        });
}

namespace {
/// `--qops-lower-to-linalg`, with the two lowerings above.
struct LowerPass : PassWrapper<LowerPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerPass)

  StringRef getArgument() const final { return "lower"; }

  void getDependentDialects(DialectRegistry &registry) const final {
    createLowerToLinalgPass()->getDependentDialects(registry);
  }

  void runOnOperation() final {
    QopsTypeConverter converter;
    RewritePatternSet patterns(&getContext());
    populateQopsToLinalgPatterns(converter, patterns);
    LoweringPatterns lowerings(converter, patterns, QopsToLinalgOptions());
    lowerings.add<TestMulOp>(lowerMul);
    lowerings.add<TestComplementOp>(lowerComplement);
    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal(isLoweredToLinalg);
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::Never;
    if (failed(applyFullConversion(getOperation(), target, std::move(patterns),
                                   config)))
      signalPassFailure();
  }
};
} // namespace

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<arith::ArithDialect, func::FuncDialect, quant::QuantDialect,
                  QopsDialect>();
  registry.addExtension(+[](MLIRContext *, QopsDialect *dialect) {
    RegisteredOperationName::insert<TestMulOp>(*dialect);
    RegisteredOperationName::insert<TestComplementOp>(*dialect);
  });
  registerGraphPasses();
  PassRegistration<LowerPass>();
  return asMainReturnCode(MlirOptMain(argc, argv, "", registry));
}
