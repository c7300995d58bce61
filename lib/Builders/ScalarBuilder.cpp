//===- ScalarBuilder.cpp - Arithmetic that reads like a formula -----------===//

#include "qops/Builders/ScalarBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::qops;

int64_t qops::getStorageBytes(Type type) {
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(DataLayout().getTypeSize(type)));
}

static bool isFloat(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

template <typename IntOp, typename FloatOp>
static Value binary(ScalarBuilder &b, Value lhs, Value rhs) {
  return isFloat(lhs) ? b.createOrFold<FloatOp>(lhs, rhs)
                      : b.createOrFold<IntOp>(lhs, rhs);
}

static Value compare(ScalarBuilder &b, arith::CmpIPredicate ints,
                     arith::CmpFPredicate floats, Value lhs, Value rhs) {
  return isFloat(lhs) ? b.createOrFold<arith::CmpFOp>(floats, lhs, rhs)
                      : b.createOrFold<arith::CmpIOp>(ints, lhs, rhs);
}

static Value splat(ScalarBuilder &b, Type type, TypedAttr element) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    element = cast<TypedAttr>(DenseElementsAttr::get(shaped, element));
  return arith::ConstantOp::create(b, element);
}

static Value integer(ScalarBuilder &b, Type type, int64_t value) {
  return splat(b, type, b.getIntegerAttr(getElementTypeOrSelf(type), value));
}

Value ScalarBuilder::constant(Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  return isa<FloatType>(element)
             ? splat(*this, type, getFloatAttr(element, value))
             : integer(*this, type, static_cast<int64_t>(value));
}

Value ScalarBuilder::like(Value model, int64_t value) {
  return isFloat(model) ? constant(model.getType(), static_cast<double>(value))
                        : integer(*this, model.getType(), value);
}

Value ScalarBuilder::index(int64_t value) {
  return integer(*this, getIndexType(), value);
}
Value ScalarBuilder::i32(int64_t value) {
  return integer(*this, getI32Type(), value);
}
Value ScalarBuilder::boolean(bool value) {
  return integer(*this, getI1Type(), value);
}
Value ScalarBuilder::f32(float value) { return constant(getF32Type(), value); }

Value ScalarBuilder::add(Value lhs, Value rhs) {
  return binary<arith::AddIOp, arith::AddFOp>(*this, lhs, rhs);
}
Value ScalarBuilder::sub(Value lhs, Value rhs) {
  return binary<arith::SubIOp, arith::SubFOp>(*this, lhs, rhs);
}
Value ScalarBuilder::mul(Value lhs, Value rhs) {
  return binary<arith::MulIOp, arith::MulFOp>(*this, lhs, rhs);
}
Value ScalarBuilder::div(Value lhs, Value rhs) {
  return binary<arith::DivUIOp, arith::DivFOp>(*this, lhs, rhs);
}
Value ScalarBuilder::rem(Value lhs, Value rhs) {
  return createOrFold<arith::RemUIOp>(lhs, rhs);
}

Value ScalarBuilder::product(ArrayRef<Value> indices) {
  Value result = index(1);
  for (Value factor : indices)
    result = mul(factor, result);
  return result;
}

Value ScalarBuilder::dot(ArrayRef<Value> lhs, ArrayRef<Value> rhs) {
  Value result = index(0);
  for (auto [left, right] : llvm::zip_equal(lhs, rhs))
    result = add(mul(left, right), result);
  return result;
}

SmallVector<Value> ScalarBuilder::delinearize(Value flat,
                                              ArrayRef<Value> sizes) {
  SmallVector<Value> position(sizes.size());
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    if (isOneInteger(sizes[dim])) {
      position[dim] = index(0);
    } else if (llvm::all_of(sizes.take_front(dim), isOneInteger)) {
      position[dim] = flat;
    } else {
      position[dim] = rem(flat, sizes[dim]);
      flat = div(flat, sizes[dim]);
    }
  }
  return position;
}

// Without the promise of no NaN, x86 needs several instructions for each.
Value ScalarBuilder::min(Value lhs, Value rhs) {
  return isFloat(lhs) ? createOrFold<arith::MinNumFOp>(
                            lhs, rhs, arith::FastMathFlags::nnan)
                      : createOrFold<arith::MinSIOp>(lhs, rhs);
}
Value ScalarBuilder::max(Value lhs, Value rhs) {
  return isFloat(lhs) ? createOrFold<arith::MaxNumFOp>(
                            lhs, rhs, arith::FastMathFlags::nnan)
                      : createOrFold<arith::MaxSIOp>(lhs, rhs);
}

Value ScalarBuilder::equal(Value lhs, Value rhs) {
  return compare(*this, arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ,
                 lhs, rhs);
}
Value ScalarBuilder::less(Value lhs, Value rhs) {
  return compare(*this, arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT,
                 lhs, rhs);
}
Value ScalarBuilder::lessEqual(Value lhs, Value rhs) {
  return compare(*this, arith::CmpIPredicate::sle, arith::CmpFPredicate::OLE,
                 lhs, rhs);
}

Value ScalarBuilder::isWithin(Value position, Value size) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, position, size);
}

Value ScalarBuilder::isFinite(Value value) {
  Value magnitude = createOrFold<math::AbsFOp>(value);
  return less(magnitude, constant(value.getType(), INFINITY));
}

Value ScalarBuilder::both(Value lhs, Value rhs) {
  return createOrFold<arith::AndIOp>(lhs, rhs);
}
Value ScalarBuilder::either(Value lhs, Value rhs) {
  return createOrFold<arith::OrIOp>(lhs, rhs);
}
Value ScalarBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  return createOrFold<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Value ScalarBuilder::convert(Value value, Type type, bool isSigned) {
  Type from = getElementTypeOrSelf(value), to = type;
  if (from == to)
    return value;
  if (auto shaped = dyn_cast<ShapedType>(value.getType()))
    type = shaped.clone(to);
  if (from.isIndex() && isa<FloatType>(to))
    return convert(convert(value, getI64Type()), to);
  if (from.isIndex() || to.isIndex())
    return isSigned ? createOrFold<arith::IndexCastOp>(type, value)
                    : createOrFold<arith::IndexCastUIOp>(type, value);

  bool widens = from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
  if (isa<FloatType>(from) && isa<FloatType>(to))
    return widens ? createOrFold<arith::ExtFOp>(type, value)
                  : createOrFold<arith::TruncFOp>(type, value);
  if (isa<FloatType>(from))
    return createOrFold<arith::FPToSIOp>(type, value);
  if (isa<FloatType>(to))
    return createOrFold<arith::SIToFPOp>(type, value);
  if (!widens)
    return createOrFold<arith::TruncIOp>(type, value);
  return isSigned ? createOrFold<arith::ExtSIOp>(type, value)
                  : createOrFold<arith::ExtUIOp>(type, value);
}

SmallVector<Value> ScalarBuilder::loop(Value begin, Value end, int64_t step,
                                       ValueRange carried, LoopBody body) {
  auto op = scf::ForOp::create(*this, begin, end, index(step), carried,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(*this,
                       body(op.getInductionVar(), op.getRegionIterArgs()));
  return op.getResults();
}

void ScalarBuilder::when(Value condition, function_ref<void()> body) {
  if (matchPattern(condition, m_One()))
    return body();
  auto op = scf::IfOp::create(*this, condition);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
}

void ScalarBuilder::whenElse(Value condition, function_ref<void()> ifTrue,
                             function_ref<void()> ifFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? ifTrue() : ifFalse();
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  ifTrue();
  setInsertionPointToStart(branch.elseBlock());
  ifFalse();
}

Value ScalarBuilder::valueIf(Value condition, function_ref<Value()> compute,
                             Value otherwise) {
  return branch(condition, compute, [&] { return otherwise; });
}

Value ScalarBuilder::branch(Value condition, function_ref<Value()> ifTrue,
                            function_ref<Value()> ifFalse) {
  if (matchPattern(condition, m_One()))
    return ifTrue();
  Type type;
  auto whenTrue = [&](OpBuilder &, Location) {
    Value value = ifTrue();
    type = value.getType();
    scf::YieldOp::create(*this, value);
  };
  auto whenFalse = [&](OpBuilder &, Location) {
    Value value = ifFalse();
    if (value.getType() != type)
      value = tensor::CastOp::create(*this, type, value);
    scf::YieldOp::create(*this, value);
  };
  return scf::IfOp::create(*this, condition, whenTrue, whenFalse).getResult(0);
}

void ScalarBuilder::loop(Value begin, Value end, int64_t step,
                         function_ref<void(Value)> body) {
  loop(begin, end, step, {}, [&](Value position, ValueRange) {
    body(position);
    return SmallVector<Value>();
  });
}
