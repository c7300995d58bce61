//===- Checks.cpp - Run-time checks, and their messages -------------------===//

#include "qops/Dialect/IR/Checks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Runtime/CheckValues.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace mlir::qops;

/// As `qopsFormatCheck` writes it.
static std::string formatCheckValue(Type type, uint64_t bits) {
  std::string text;
  llvm::raw_string_ostream os(text);
  if (type.isF32())
    os << llvm::format("%.9g",
                       llvm::bit_cast<float>(static_cast<uint32_t>(bits)));
  else
    os << llvm::SignExtend64(bits, type.isInteger(32) ? 32 : 64);
  return text;
}

static std::optional<uint64_t> getConstantBits(Value value) {
  if (APInt integer; matchPattern(value, m_ConstantInt(&integer)))
    return integer.getZExtValue();
  if (APFloat real(0.0F); matchPattern(value, m_ConstantFloat(&real)))
    return real.bitcastToAPInt().getZExtValue();
  return std::nullopt;
}

std::optional<CheckMessage> CheckMessage::parse(StringRef format,
                                                ValueRange values) {
  CheckMessage message;
  while (!format.empty()) {
    size_t index = 0;
    if (format.consume_front("{{")) {
      message.text += '{';
    } else if (format.consume_front({"\0", 1})) {
      // The runtimes take a message as a C string, which a NUL would cut short.
      message.text += "\\00";
    } else if (!format.consume_front("{")) {
      message.text += format.front();
      format = format.drop_front();
    } else if (format.consumeInteger(10, index) || index >= values.size() ||
               !format.consume_front("}")) {
      return std::nullopt;
    } else if (std::optional<uint64_t> bits = getConstantBits(values[index])) {
      message.text += formatCheckValue(values[index].getType(), *bits);
    } else {
      message.values.push_back(values[index]);
      message.positions.push_back(message.text.size());
      message.text += '?';
    }
  }
  return message;
}

std::string CheckMessage::escape(StringRef text) {
  return llvm::join(llvm::split(text, '{'), "{{");
}

std::string CheckMessage::format(function_ref<uint64_t(Value)> getBits) const {
  std::string result = text;
  for (auto [value, position] : llvm::reverse(llvm::zip(values, positions)))
    result.replace(position, 1,
                   formatCheckValue(value.getType(), getBits(value)));
  return result;
}

uint64_t CheckMessage::getLayout() const {
  uint64_t layout = 0;
  for (auto [index, value, position] : llvm::enumerate(values, positions))
    layout |= ((text.size() - position) |
               (value.getType().isF32() ? kQopsCheckFloatBit : 0))
              << (index * kQopsCheckFieldBits);
  return layout;
}

bool qops::isCheck(Operation *op) { return isa<cf::AssertOp, AssertOp>(op); }

CheckMessage qops::getCheckMessage(Operation *check) {
  if (auto op = dyn_cast<AssertOp>(check))
    return *CheckMessage::parse(op.getMessage(), op.getValues());
  return {cast<cf::AssertOp>(check).getMsg().str(), {}, {}};
}

SmallVector<Value> qops::emitCheckValues(ImplicitLocOpBuilder &b,
                                         const CheckMessage &message) {
  Type word = b.getI64Type();
  SmallVector<Value> words = {arith::ConstantIntOp::create(
      b, word, static_cast<int64_t>(message.getLayout()))};
  for (Value value : message.values) {
    if (value.getType().isF32())
      value = arith::BitcastOp::create(b, b.getI32Type(), value);
    if (value.getType().isIndex())
      value = arith::IndexCastOp::create(b, word, value);
    else if (value.getType() != word)
      value = arith::ExtSIOp::create(b, word, value);
    words.push_back(value);
  }
  words.resize(1 + kQopsMostCheckValues,
               arith::ConstantIntOp::create(b, word, 0));
  return words;
}

LogicalResult AssertOp::verify() {
  std::optional<CheckMessage> message =
      CheckMessage::parse(getMessage(), getValues());
  if (!message)
    return emitOpError() << "has a '{' in its message that stands for none of "
                            "its "
                         << getValues().size() << " values; write '{{' for one";
  if (message->values.size() > kQopsMostCheckValues)
    return emitOpError() << "has " << message->values.size()
                         << " values in its message, expected at most "
                         << int{kQopsMostCheckValues};
  if (!message->positions.empty() &&
      message->text.size() - message->positions.front() >= kQopsCheckFloatBit)
    return emitOpError() << "has a message that goes on for "
                         << int{kQopsCheckFloatBit}
                         << " bytes or more after its first value";
  return success();
}

LogicalResult AssertOp::canonicalize(AssertOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}
