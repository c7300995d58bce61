//===- Assertions.cpp - The run-time checks of a lowered op ---------------===//

#include "OpLowering.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Locations.h"

using namespace mlir;
using namespace mlir::qops;

void OpLowering::require(Value condition, const Twine &problem,
                         ValueRange values) {
  if (matchPattern(condition, m_One()))
    return;
  if (matchPattern(condition, m_Zero())) {
    if (!std::exchange(state.sawFailingCheck, true))
      op->emitOpError(CheckMessage::parse(problem.str(), values)->text);
    return;
  }
  if (!state.emitsChecks)
    return;
  std::string subject = getLocationPrefix(op->getLoc()) + "'" +
                        op->getName().getStringRef().str() + "' op ";
  std::string format = CheckMessage::escape(subject) + problem.str();
  CheckMessage message = *CheckMessage::parse(format, values);
  if (state.keepsCheckValues && !message.values.empty())
    AssertOp::create(*this, condition, format, values);
  else
    cf::AssertOp::create(*this, condition, message.text);
}

SmallVector<Value>
OpLowering::findCulprit(Value isOk, ValueRange placeholders,
                        function_ref<SmallVector<Value>()> find) {
  auto search = scf::IfOp::create(*this, placeholders.getTypes(), isOk,
                                  /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(search.thenBlock());
  scf::YieldOp::create(*this, placeholders);
  setInsertionPointToStart(search.elseBlock());
  scf::YieldOp::create(*this, find());
  return search.getResults();
}

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

/// Loops over the `sizes` that follow `position`. `carried` is whether all has
/// held so far, and then the elements that were read last while it did.
static SmallVector<Value> scanForFailure(OpLowering &b, ValueRange operands,
                                         TensorBuilder::Body holds,
                                         ArrayRef<Value> sizes,
                                         SmallVector<Value> position,
                                         ValueRange carried) {
  if (position.size() < sizes.size())
    return b.loop(b.index(0), sizes[position.size()], 1, carried,
                  [&](Value index, ValueRange inner) {
                    SmallVector<Value> deeper = position;
                    deeper.push_back(index);
                    return scanForFailure(b, operands, holds, sizes, deeper,
                                          inner);
                  });
  auto elements = llvm::map_to_vector(operands, [&](Value operand) {
    return isTensor(operand) ? b.extract(operand, position) : operand;
  });
  SmallVector<Value> next = {b.both(carried[0], holds(elements))};
  for (auto [element, kept] : llvm::zip(elements, carried.drop_front()))
    next.push_back(b.select(carried[0], element, kept));
  return next;
}

void OpLowering::requireAll(ValueRange operands, Body holds,
                            const Twine &problem, ValueRange others) {
  if (llvm::none_of(operands, isTensor))
    return require(holds(operands), problem,
                   llvm::to_vector(llvm::concat<Value>(operands, others)));
  if (state.emitsChecks)
    requireAllHeld(holdsForAll(operands, holds), operands, holds, problem,
                   others);
}

Value OpLowering::holdsForAll(ValueRange operands, Body holds) {
  // A flag as wide as the data keeps the vectorized loop free of packing.
  Type flag = getIntegerType(
      getElementTypeOrSelf(operands.front()).getIntOrFloatBitWidth());
  Value failures =
      reduce(llvm::map_to_vector(operands, [&](Value v) { return each(v); }),
             {fill({}, constant(flag, 0)), {}}, [&](ValueRange v) {
               Value isOk = holds(v.drop_back());
               Value zero = constant(flag, 0);
               return either(v.back(), select(isOk, zero, constant(flag, -1)));
             });
  Value any = extract(failures);
  return equal(any, like(any, 0));
}

void OpLowering::requireAllHeld(Value isOk, ValueRange operands, Body holds,
                                const Twine &problem, ValueRange others) {
  Value tensor = *llvm::find_if(operands, isTensor);
  SmallVector<Value> start = {boolean(true)};
  for (Value operand : operands)
    start.push_back(constant(getElementTypeOrSelf(operand), 0));
  SmallVector<Value> values =
      findCulprit(isOk, ArrayRef(start).drop_front(), [&] {
        return SmallVector<Value>(llvm::drop_begin(
            scanForFailure(*this, operands, holds, sizes(tensor), {}, start)));
      });
  llvm::append_range(values, others);
  require(isOk, problem, values);
}

Value OpLowering::unify(Value lhs, Value rhs, const Twine &problem) {
  require(equal(lhs, rhs), problem, {lhs, rhs});
  return getConstantIntValue(lhs) || !getConstantIntValue(rhs) ? lhs : rhs;
}
