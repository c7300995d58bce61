//===- Statement.h - One instruction, while it is decoded -------*- C++ -*-===//
//
// A decoder takes the modifiers that it knows, reads the operands in order and
// returns a handler. A modifier that is left over is an error, so no form is
// executed by a guess. Lists of alternatives are written with spaces between.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CUDASIM_STATEMENT_H
#define QOPS_LIB_CUDASIM_STATEMENT_H

#include "Symbols.h"

namespace mlir::qops::sim {

class Statement {
public:
  /// Loads, stores and conversions allow a register wider than their type.
  enum Fit { Exact, OrWider };

  Statement(std::string_view mnemonic, Instruction &instruction, Lexer &lexer,
            Symbols &symbols, Target target);

  bool is(std::string_view opcodes) const;
  /// The position of the opcode in the list.
  std::optional<unsigned> findOpcode(std::string_view opcodes) const;

  bool take(std::string_view modifier) { return bool(takeOneOf(modifier)); }
  std::optional<unsigned> takeOneOf(std::string_view alternatives);
  unsigned expectOneOf(std::string_view alternatives);
  /// Takes the first modifier that is a type, which must be in the list.
  Type takeType(std::string_view alternatives);
  /// Whether the last modifier is a float type.
  bool isOnFloats() const;
  Space takeSpace();
  /// Rejects the instruction for an older chip or PTX.
  void require(int capability, int ptxVersion) const;
  /// Rejects it unless the target is `sm_90a`.
  void requireHopper() const;

  void addResult(Type type, Fit fit = Exact);
  void addSource(Type type, Fit fit = Exact);
  /// A result and this many sources.
  void addOperands(Type type, unsigned sources);
  /// The predicate after a `|`, or else the sink.
  bool addSecondResult();
  /// A predicate; returns whether a `!` negates it.
  bool addCondition();
  /// Operands in braces, which a single one can do without.
  void addResults(unsigned count, Type type, Fit fit = Exact);
  void addSources(unsigned count, Type type, Fit fit = Exact);
  /// The same, for `Instruction::sums`.
  void addSums(unsigned count, Type type);
  /// `[map, {coordinates}]`.
  void addTensorAddress(unsigned rank);
  /// Returns the offset.
  int64_t addAddress(Space space);
  void addTarget(bool isList);
  /// Operands that the text does not have.
  void addImplicit(Operand operand);
  void addConstant(uint64_t value, Type type);
  uint32_t takeCount();

  /// Whether the next operand starts with the token.
  bool isAt(std::string_view token);
  /// The length of the vector that comes next, or 1.
  unsigned peekLength();
  /// The register that comes next.
  std::optional<Register> peekRegister();
  void finish();

  template <typename... Parts>
  [[noreturn]] void reject(const Parts &...parts) const {
    lexer.reject("'", mnemonic, "' ", parts...);
  }

  Instruction &instruction;

private:
  void startOperand();
  void addRegister(std::string_view name, Type type, Fit fit);
  void addVector(unsigned count, Type type, Fit fit,
                 void (Statement::*addElement)(Type, Fit));
  void addSum(Type type, Fit fit);
  int64_t takeOffset();

  Target target;
  std::string_view mnemonic, opcode;
  std::vector<std::string_view> modifiers;
  Lexer &lexer;
  Symbols &symbols;
  bool needsComma = false;
};

/// Each returns null for the opcodes of the others.
Handler decodeControl(Statement &statement);
Handler decodeMemory(Statement &statement);
Handler decodeMemoryBarrier(Statement &statement);
Handler decodeTensorCopy(Statement &statement);
Handler decodeWarpgroup(Statement &statement);
Handler decodeMatrix(Statement &statement);
Handler decodeConversion(Statement &statement);
Handler decodeComparison(Statement &statement);
Handler decodeBits(Statement &statement);
Handler decodeFloat(Statement &statement);
Handler decodeInteger(Statement &statement);

/// The handler of `ret`, with which every kernel ends.
void executeExit(Warp &warp, const Instruction &);

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_STATEMENT_H
