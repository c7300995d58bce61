//===- Statement.cpp - One instruction, while it is decoded ---------------===//

#include "Statement.h"

using namespace mlir::qops::sim;

static std::string_view takeUntil(char separator, std::string_view &text) {
  std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

static std::optional<unsigned> findIn(std::string_view list,
                                      std::string_view word) {
  for (unsigned index = 0; !list.empty(); ++index)
    if (takeUntil(' ', list) == word)
      return index;
  return std::nullopt;
}

Statement::Statement(std::string_view mnemonic, Instruction &instruction,
                     Lexer &lexer, Symbols &symbols, Target target)
    : instruction(instruction), target(target), mnemonic(mnemonic),
      lexer(lexer), symbols(symbols) {
  opcode = takeUntil('.', mnemonic);
  while (!mnemonic.empty())
    modifiers.push_back(takeUntil('.', mnemonic));
  if (takeOneOf("approx full ftz"))
    reject("is refused: its result is not the one that IEEE 754 defines");
}

bool Statement::is(std::string_view opcodes) const {
  return findOpcode(opcodes).has_value();
}

std::optional<unsigned> Statement::findOpcode(std::string_view opcodes) const {
  return findIn(opcodes, opcode);
}

std::optional<unsigned> Statement::takeOneOf(std::string_view alternatives) {
  for (auto it = modifiers.begin(); it != modifiers.end(); ++it)
    if (std::optional<unsigned> index = findIn(alternatives, *it)) {
      modifiers.erase(it);
      return index;
    }
  return std::nullopt;
}

unsigned Statement::expectOneOf(std::string_view alternatives) {
  if (std::optional<unsigned> index = takeOneOf(alternatives))
    return *index;
  reject("needs a modifier out of: ", alternatives);
}

Type Statement::takeType(std::string_view alternatives) {
  for (auto it = modifiers.begin(); it != modifiers.end(); ++it)
    if (std::optional<Type> type = Type::parse(*it)) {
      if (!findIn(alternatives, *it))
        break;
      modifiers.erase(it);
      return *type;
    }
  reject("needs a type out of: ", alternatives);
}

bool Statement::isOnFloats() const {
  return !modifiers.empty() &&
         Type::parse(modifiers.back()).value_or(Type()).isFloat();
}

Space Statement::takeSpace() {
  if (take("shared::cta")) {
    require(0, 78);
    return Space::Shared;
  }
  return Space(takeOneOf("global shared local const param")
                   .value_or(unsigned(Space::Generic)));
}

void Statement::require(int capability, int ptxVersion) const {
  if (target.capability < capability)
    reject("needs sm_", capability, ", but the target is sm_",
           target.capability);
  if (target.ptxVersion < ptxVersion)
    reject("needs PTX ", ptxVersion / 10, ".", ptxVersion % 10,
           ", but the version is ", target.ptxVersion / 10, ".",
           target.ptxVersion % 10);
}

void Statement::requireHopper() const {
  if (!target.isHopperOnly)
    reject("needs sm_90a, but the target is sm_", target.capability);
}

void Statement::startOperand() {
  if (needsComma)
    lexer.expect(",");
  needsComma = true;
}

bool Statement::isAt(std::string_view token) {
  Lexer ahead = lexer;
  if (needsComma && token != ";")
    ahead.takeIf(",");
  return ahead.peek() == token;
}

unsigned Statement::peekLength() {
  Lexer ahead = lexer;
  ahead.takeIf(",");
  unsigned length = 1;
  if (ahead.takeIf("{"))
    while (!ahead.peek().empty() && ahead.peek() != "}")
      length += ahead.take() == ",";
  return length;
}

std::optional<Register> Statement::peekRegister() {
  Lexer ahead = lexer;
  ahead.takeIf(",");
  return symbols.findRegister(ahead.peek());
}

void Statement::addImplicit(Operand operand) {
  instruction.operands.at(instruction.operandCount++) = operand;
}

void Statement::addConstant(uint64_t value, Type type) {
  addImplicit(symbols.getConstant(value, type.getBits() > 32));
}

void Statement::addRegister(std::string_view name, Type type, Fit fit) {
  std::optional<Register> found = symbols.findRegister(name);
  if (!found)
    reject("uses '", name, "', which is not a known register");
  unsigned bits = found->type.getBits(), expected = type.getBits();
  if (bits < expected || (bits > expected && fit == Exact))
    reject("needs ", expected, " bits in '", name, "', which has ", bits);
  if (type.kind != Type::Bits && found->type.kind != Type::Bits &&
      type.isFloat() != found->type.isFloat())
    reject("does not agree with the type of '", name, "'");
  addImplicit(found->operand);
}

void Statement::addResult(Type type, Fit fit) {
  startOperand();
  std::string_view name = lexer.takeName();
  if (name == "_")
    return addImplicit({SinkRow, type.getBits() > 32});
  addRegister(name, type, fit);
  if (instruction.operands[instruction.operandCount - 1].row < FirstFreeRow ||
      name == "WARP_SZ" || name.substr(0, 9) == "%cluster_")
    reject("writes '", name, "', which is read-only");
}

void Statement::addSource(Type type, Fit fit) {
  startOperand();
  if (lexer.isAtNumber())
    return addConstant(lexer.takeLiteral(type), type);
  std::string_view name = lexer.takeName();
  if (!is("mov cvta") || !symbols.findVariable(name))
    return addRegister(name, type, fit);
  addImplicit(symbols.getAddress(name));
  instruction.offsets[0] = takeOffset();
}

void Statement::addOperands(Type type, unsigned sources) {
  addResult(type);
  while (sources--)
    addSource(type);
}

bool Statement::addSecondResult() {
  if (!lexer.takeIf("|")) {
    addImplicit({SinkRow, false});
    return false;
  }
  needsComma = false;
  addResult(kPredicate);
  return true;
}

bool Statement::addCondition() {
  startOperand();
  bool isNegated = lexer.takeIf("!");
  needsComma = false;
  addSource(kPredicate);
  return isNegated;
}

void Statement::addVector(unsigned count, Type type, Fit fit,
                          void (Statement::*addElement)(Type, Fit)) {
  if (unsigned length = peekLength(); length != count)
    reject("needs a vector of ", count, ", but has one of ", length);
  startOperand();
  bool hasBraces = lexer.takeIf("{");
  needsComma = false;
  while (count--)
    (this->*addElement)(type, fit);
  if (hasBraces)
    lexer.expect("}");
}

void Statement::addResults(unsigned count, Type type, Fit fit) {
  addVector(count, type, fit, &Statement::addResult);
}

void Statement::addSources(unsigned count, Type type, Fit fit) {
  addVector(count, type, fit, &Statement::addSource);
}

void Statement::addSum(Type type, Fit fit) {
  addResult(type, fit);
  instruction.sums.push_back(instruction.operands[--instruction.operandCount]);
}

void Statement::addSums(unsigned count, Type type) {
  addVector(count, type, Exact, &Statement::addSum);
}

void Statement::addTensorAddress(unsigned rank) {
  startOperand();
  lexer.expect("[");
  addRegister(lexer.takeName(), {Type::Unsigned, 64}, Exact);
  addSources(rank, {Type::Signed, 32});
  lexer.expect("]");
}

int64_t Statement::takeOffset() {
  return lexer.takeIf("+") ? lexer.takeInteger() : 0;
}

int64_t Statement::addAddress(Space space) {
  startOperand();
  lexer.expect("[");
  if (lexer.isAtNumber()) {
    addImplicit(symbols.getConstant(lexer.takeInteger(), true));
  } else if (std::string_view name = lexer.takeName();
             const Variable *variable = symbols.findVariable(name)) {
    if (variable->space != space &&
        (variable->space != Space::Global || space != Space::Generic))
      reject("uses '", name, "', which is in another state space");
    addImplicit(symbols.getAddress(name));
  } else {
    bool isWide = space == Space::Global || space == Space::Generic;
    addRegister(name, {Type::Unsigned, uint8_t(isWide ? 64 : 32)}, OrWider);
  }
  int64_t offset = takeOffset();
  lexer.expect("]");
  return offset;
}

void Statement::addTarget(bool isList) {
  startOperand();
  symbols.addTarget(lexer.takeName(), isList);
}

uint32_t Statement::takeCount() {
  startOperand();
  return lexer.takeCount();
}

void Statement::finish() {
  if (!modifiers.empty())
    reject("has the unsupported modifier '.", modifiers.front(), "'");
  lexer.expect(";");
}
