//===- Freeze.cpp - Binding inputs to constants ---------------------------===//
//
//   func.func @main(%x: tensor<4x!qops.dynamic<u8>>)
//
// becomes, with inputs 1 and 2 bound,
//
//   func.func @main(%bytes: tensor<4x!quant.uniform<u8:f32, 1.0>>) {
//     %storage = quant.scast %bytes
//     %x = qops.wrap %storage, %constant_scale, %constant_zero_point
//
// The new argument is quantized so that it keeps its sign: a plain
// `tensor<4xi8>` would also accept `int8` arrays.
//
//===----------------------------------------------------------------------===//

#include "qops/Dialect/Transforms/Freeze.h"

#include "ConstantValues.h"
#include "PassReport.h"
#include "Rewriting.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "qops/Dialect/IR/Signedness.h"
#include "qops/Dialect/Transforms/Passes.h"
#include "qops/Reference/Npy.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qops {
#define GEN_PASS_DEF_FREEZEPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::formatv;

using Inputs = std::map<unsigned, Tensor>;

/// Refuses `int8` for unsigned bytes, and `uint8` for signed ones. `whole` is
/// the type of the argument that `part` is of.
static llvm::Error checkSign(const Tensor &value, Type part, Type whole) {
  Type given = value.getElementType();
  IntegerType::SignednessSemantics sign = getByteSignedness(whole);
  if (!given.isInteger(8) || !getElementTypeOrSelf(part).isInteger(8) ||
      sign == IntegerType::Signless ||
      given.isUnsignedInteger() == (sign == IntegerType::Unsigned))
    return llvm::Error::success();
  return createStringError(given.isUnsignedInteger()
                               ? "has element type uint8, expected int8"
                               : "has element type int8, expected uint8");
}

/// The type of an argument that stands for `part` of one of type `whole`.
static Type getArgumentType(Type part, Type whole) {
  Type storage = getElementTypeOrSelf(part);
  if (!(Quantization::of(whole) || isBlocked(whole)) || !storage.isInteger(8))
    return part;
  bool isSigned = getByteSignedness(whole) == IntegerType::Signed;
  return cast<TensorType>(part).clone(quant::UniformQuantizedType::get(
      isSigned ? quant::QuantizationFlags::Signed : 0, storage,
      Float32Type::get(part.getContext()), /*scale=*/1, /*zeroPoint=*/0,
      isSigned ? INT8_MIN : 0, isSigned ? INT8_MAX : UINT8_MAX));
}

/// `values`, with the element types of the inputs that they are for.
static llvm::Expected<Inputs> conformInputs(func::FuncOp function,
                                            const Inputs &values) {
  if (function.isExternal())
    return createStringError(
        formatv("@{0} has no body to bind inputs in", function.getSymName()));
  if (!SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return createStringError(
        formatv("@{0} is used in the module, so its signature cannot change",
                function.getSymName()));
  SmallVector<Type> types, wholeTypes;
  for (Type type : function.getArgumentTypes()) {
    llvm::append_range(types, getPartTypes(type));
    wholeTypes.resize(types.size(), type);
  }

  Inputs conformed;
  for (const auto &[index, tensor] : values) {
    if (index >= types.size())
      return createStringError(
          formatv("@{0} has no input {1}: it has {2}, numbered from 0",
                  function.getSymName(), index, types.size()));
    llvm::Error error = checkSign(tensor, types[index], wholeTypes[index]);
    if (!error)
      error = tensor.conformTo(types[index]).moveInto(conformed[index]);
    if (error)
      return createStringError(formatv("the value for input {0} of @{1} {2}",
                                       index, function.getSymName(),
                                       toString(std::move(error))));
  }
  return conformed;
}

llvm::Error qops::freezeInputs(func::FuncOp function, const Inputs &values) {
  llvm::Expected<Inputs> bound = conformInputs(function, values);
  if (!bound)
    return bound.takeError();
  function.getContext()->loadDialect<QopsDialect, quant::QuantDialect>();

  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  unsigned input = 0;
  for (BlockArgument argument : llvm::to_vector(function.getArguments())) {
    SmallVector<Type, 3> types = getPartTypes(argument.getType());
    unsigned first = std::exchange(input, input + types.size());
    if (bound->lower_bound(first) == bound->lower_bound(input))
      continue;

    b.setLoc(argument.getLoc());
    SmallVector<Value> parts;
    for (auto [part, type] : llvm::enumerate(types)) {
      if (auto value = bound->find(first + part); value != bound->end()) {
        parts.push_back(createConstant(b, type, value->second, "frozen"));
        continue;
      }
      // A part that is still an input becomes an argument of its own.
      unsigned position = argument.getArgNumber();
      (void)function.insertArgument(
          position, getArgumentType(type, argument.getType()),
          part == 0 ? function.getArgAttrDict(position) : nullptr, b.getLoc());
      Value given = function.getArgument(position);
      parts.push_back(given.getType() == type
                          ? given
                          : quant::StorageCastOp::create(b, type, given));
    }
    argument.replaceAllUsesWith(joinParts(b, argument.getType(), parts));
    (void)function.eraseArgument(argument.getArgNumber());
  }
  return llvm::Error::success();
}

namespace {
struct Freeze final : qops::impl::FreezePassBase<Freeze> {
  using Base::Base;

  llvm::Expected<Inputs> readInputs() {
    Inputs inputs;
    for (StringRef binding : bindings) {
      auto [number, path] = binding.split('=');
      unsigned index = 0;
      if (number.getAsInteger(10, index) || path.empty())
        return createStringError("binding is '" + binding +
                                 "', expected one like '0=weights.npy'");
      if (inputs.count(index))
        return createStringError("input " + number + " is bound twice");
      if (llvm::Error error =
              readNpy(path, &getContext()).moveInto(inputs[index]))
        return error;
    }
    return inputs;
  }

  llvm::Error freeze() {
    auto function = getOperation().lookupSymbol<func::FuncOp>(entry);
    if (!function)
      return createStringError("the module has no function @" + entry);
    llvm::Expected<Inputs> inputs = readInputs();
    return inputs ? freezeInputs(function, *inputs) : inputs.takeError();
  }

  void runOnOperation() final {
    if (bindings.empty())
      return;
    if (llvm::Error error = freeze()) {
      emitError(getOperation().getLoc(), toString(std::move(error)));
      return signalPassFailure();
    }
    PassReport(*this, remarks)
        .count("inputs bound", static_cast<int64_t>(bindings.size()));
  }
};
} // namespace
