//===- ExpandMath.cpp - Functions as plain arithmetic ---------------------===//
//
// Emits the formulas of `Numerics/Math.h`, which vectorize, and give the same
// bits on every CPU and GPU. Upstream's folders compute these ops with the C
// library, so nothing may fold one before this pass.
//
//===----------------------------------------------------------------------===//

#include "ExpandMath.h"

#include "Codegen/PassDialects.h"
#include "qops/Numerics/Math.h"

namespace mlir::qops {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;
using numerics::Formula;

/// `type` is that of the step's result.
static Value emitFormulaStep(ScalarBuilder &b, const Formula::Step &step,
                             Type type, ArrayRef<Value> earlier) {
  using Op = Formula::Op;
  auto [x, y, z] =
      std::tuple(earlier[step.operands[0]], earlier[step.operands[1]],
                 earlier[step.operands[2]]);
  switch (step.op) {
  case Op::Argument:
  case Op::Constant:
    llvm_unreachable("these have no operands");
  case Op::Add:
    return b.add(x, y);
  case Op::Sub:
    return b.sub(x, y);
  case Op::Mul:
    return b.mul(x, y);
  case Op::Div:
    return b.div(x, y);
  case Op::Fma:
    return math::FmaOp::create(b, x, y, z);
  case Op::Negate:
    return arith::NegFOp::create(b, x);
  case Op::Abs:
    return math::AbsFOp::create(b, x);
  case Op::Sqrt:
    return math::SqrtOp::create(b, x);
  case Op::Floor:
    return math::FloorOp::create(b, x);
  case Op::CopySign:
    return math::CopySignOp::create(b, x, y);
  case Op::Less:
    return b.less(x, y);
  case Op::Equal:
    return b.equal(x, y);
  case Op::And:
    return b.both(x, y);
  case Op::Or:
    return b.either(x, y);
  case Op::Xor:
    return arith::XOrIOp::create(b, x, y);
  case Op::ShiftLeft:
    return arith::ShLIOp::create(b, x, y);
  case Op::ShiftRight:
    return arith::ShRSIOp::create(b, x, y);
  case Op::ShiftRightUnsigned:
    return arith::ShRUIOp::create(b, x, y);
  case Op::Select:
    return b.select(x, y, z);
  case Op::Bitcast:
    return arith::BitcastOp::create(b, type, x);
  case Op::ToFloat:
    return arith::SIToFPOp::create(b, type, x);
  }
  llvm_unreachable("every op is above");
}

static Value emitFormula(ScalarBuilder &b, const Formula &formula,
                         ValueRange arguments) {
  FloatType real = formula.width == 32 ? b.getF32Type() : b.getF64Type();
  auto vector = dyn_cast<VectorType>(arguments[0].getType());
  SmallVector<Value> values;
  for (const Formula::Step &step : formula.steps) {
    bool isFloat = step.kind == Formula::Kind::Float;
    Type element = isFloat ? Type(real) : b.getIntegerType(formula.width);
    Type type = vector ? vector.clone(element) : element;
    if (step.op == Formula::Op::Argument) {
      values.push_back(b.convert(arguments[step.payload], element));
    } else if (step.op == Formula::Op::Constant) {
      APInt bits(formula.width, step.payload);
      TypedAttr constant =
          b.getIntegerAttr(b.getIntegerType(formula.width), bits);
      if (isFloat)
        constant =
            b.getFloatAttr(real, APFloat(real.getFloatSemantics(), bits));
      if (vector)
        constant = DenseElementsAttr::get(vector.clone(element), constant);
      values.push_back(arith::ConstantOp::create(b, constant));
    } else {
      values.push_back(emitFormulaStep(b, step, type, values));
    }
  }
  return values[formula.result];
}

Value qops::emitFunction(ScalarBuilder &b, StringRef name, Value x) {
  return emitFormula(b, *numerics::findFormula(name, /*isF64=*/false), x);
}

/// Shows an exponent that is a splat input as a constant, with which most of
/// the formula folds away.
static void inlineExponent(math::FPowIOp op) {
  auto argument = dyn_cast<BlockArgument>(op.getRhs());
  auto loops =
      argument ? dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp())
               : nullptr;
  OpOperand *input = loops ? loops.getMatchingOpOperand(argument) : nullptr;
  if (SplatElementsAttr splat; input && loops.isDpsInput(input) &&
                               matchPattern(input->get(), m_Constant(&splat))) {
    ScalarBuilder b(op.getLoc(), op);
    op.getRhsMutable().set(
        arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>()));
  }
}

static void expandFunction(Operation *op) {
  if (!isa<math::MathDialect>(op->getDialect()) && !isa<arith::RemFOp>(op))
    return;
  Type type = op->getResult(0).getType(), element = getElementTypeOrSelf(type);
  if (isa<TensorType>(type) || !isa<FloatType>(element) ||
      element.getIntOrFloatBitWidth() > 64)
    return;
  ScalarBuilder b(op->getLoc(), op);
  for (OpResult result : op->getResults()) {
    StringRef name = op->getName().getStringRef();
    if (isa<math::SincosOp>(op))
      name = result.getResultNumber() == 0 ? "math.sin" : "math.cos";
    const Formula *formula = numerics::findFormula(name, element.isF64());
    if (!formula)
      return;
    Value y = emitFormula(b, *formula, op->getOperands());
    // Not every target can round an `f64` straight to 16 bits.
    result.replaceAllUsesWith(element.isF64() ? y
                                              : b.convert(b.toF32(y), element));
  }
  op->erase();
}

namespace {
struct ExpandMathPass : qops::impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    getOperation().walk(inlineExponent);
    getOperation().walk([](Operation *op) {
      if (op->isRegistered())
        expandFunction(op);
    });
  }
};
} // namespace
