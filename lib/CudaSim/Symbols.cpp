//===- Symbols.cpp - What the names in a kernel stand for -----------------===//

#include "Symbols.h"

#include <charconv>

using namespace mlir::qops::sim;

static uint64_t place(const Variable &variable, uint64_t &end) {
  uint64_t offset = alignTo(end, variable.alignment);
  end = offset + variable.bytes;
  return offset;
}

static std::optional<uint32_t> findSpecialRow(std::string_view name) {
  static constexpr std::pair<std::string_view, uint32_t> kVectors[] = {
      {"%tid.", ThreadRow},
      {"%ntid.", BlockSizeRow},
      {"%ctaid.", BlockRow},
      {"%nctaid.", GridSizeRow}};
  for (auto [prefix, row] : kVectors)
    if (name.substr(0, name.size() - 1) == prefix && name.back() >= 'x' &&
        name.back() <= 'z')
      return row + (name.back() - 'x');
  if (name == "%laneid")
    return LaneRow;
  if (name == "%dynamic_smem_size")
    return DynamicSharedBytesRow;
  return std::nullopt;
}

Operand Symbols::addRows(bool isWide) {
  Operand operand = {kernel.rows, isWide};
  kernel.rows += 1 + isWide;
  return operand;
}

void Symbols::declareRegisters(std::string_view name, Type type,
                               std::optional<uint32_t> count) {
  Scope &scope = scopes.back();
  bool isNew = count ? scope.families.insert({name, {type, *count}}).second
                     : scope.registers
                           .insert({name, {addRows(type.getBits() > 32), type}})
                           .second;
  if (!isNew)
    lexer.reject("'", name, "' is declared twice");
}

void Symbols::declareVariable(std::string_view name, Variable variable) {
  if (variable.space == Space::Param) {
    variable.address = place(variable, kernel.parameterBytes);
    kernel.parameters.push_back(
        {uint32_t(variable.address), uint32_t(variable.bytes)});
  } else if (variable.space == Space::Local) {
    variable.address = place(variable, kernel.localBytes);
  } else {
    variable.address = kSharedBase + place(variable, kernel.staticSharedBytes);
  }
  if (!scopes.back().variables.insert({name, variable}).second)
    lexer.reject("'", name, "' is declared twice");
}

void Symbols::declareLabel(std::string_view name,
                           std::vector<std::string_view> branchTargets) {
  Label label = {uint32_t(kernel.code.size()), std::move(branchTargets)};
  if (!scopes.back().labels.emplace(name, std::move(label)).second)
    lexer.reject("'", name, "' is declared twice");
}

std::optional<Register> Symbols::findRegister(std::string_view name) {
  size_t length = name.find_last_not_of("0123456789") + 1;
  uint32_t number = UINT32_MAX;
  std::from_chars(name.data() + length, name.data() + name.size(), number);
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (auto it = scope->registers.find(name); it != scope->registers.end())
      return it->second;
    auto family = scope->families.find(name.substr(0, length));
    if (family != scope->families.end() && number < family->second.second) {
      Type type = family->second.first;
      return scope->registers[name] = {addRows(type.getBits() > 32), type};
    }
  }
  if (std::optional<uint32_t> row = findSpecialRow(name))
    return Register{{*row, false}, kU32};
  if (name == "WARP_SZ")
    return Register{getConstant(kWarpSize, false), kU32};
  // Every cluster is one block.
  for (std::string_view zero : {"%cluster_ctarank", "%cluster_ctaid.x",
                                "%cluster_ctaid.y", "%cluster_ctaid.z"})
    if (name == zero)
      return Register{getConstant(0, false), kU32};
  return std::nullopt;
}

const Variable *Symbols::findVariable(std::string_view name) const {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
    if (auto it = scope->variables.find(name); it != scope->variables.end())
      return &it->second;
  auto it = moduleVariables.find(name);
  return it == moduleVariables.end() ? nullptr : &it->second;
}

Operand Symbols::getConstant(uint64_t value, bool isWide) {
  auto [it, isNew] = constants.try_emplace({value, isWide});
  if (isNew) {
    it->second = addRows(isWide);
    kernel.constants.push_back({it->second, value});
  }
  return it->second;
}

Operand Symbols::getAddress(std::string_view variableName) {
  const Variable &variable = *findVariable(variableName);
  if (variable.isExtern) {
    dynamicAlignment = std::max(dynamicAlignment, variable.alignment);
    if (!dynamicShared)
      dynamicShared = addRows(true);
    return *dynamicShared;
  }
  if (variable.space != Space::Shared || variable.address)
    return getConstant(variable.address, true);
  uint64_t &address = moduleSharedAddresses[variableName];
  if (!address)
    address = kSharedBase + place(variable, kernel.staticSharedBytes);
  return getConstant(address, true);
}

void Symbols::addTarget(std::string_view label, bool isList) {
  scopes.back().jumps.push_back({uint32_t(kernel.code.size()), label, isList});
}

const Symbols::Label *Symbols::findLabel(std::string_view name) const {
  auto it = scopes.back().labels.find(name);
  return it == scopes.back().labels.end() ? nullptr : &it->second;
}

void Symbols::closeScope() {
  for (Jump jump : scopes.back().jumps) {
    const Label *label = findLabel(jump.label);
    if (!label && scopes.size() > 1) {
      scopes[scopes.size() - 2].jumps.push_back(jump);
      continue;
    }
    Instruction &branch = kernel.code[jump.pc];
    auto add = [&](std::string_view name) {
      const Label *target = findLabel(name);
      if (!target || !target->branchTargets.empty())
        fail(Result::InvalidPtx, "PTX line ", branch.line, ": '", name,
             "' is not a label");
      branch.targets.push_back(target->pc);
    };
    if (!jump.isList) {
      add(jump.label);
      continue;
    }
    if (!label || label->branchTargets.empty())
      fail(Result::InvalidPtx, "PTX line ", branch.line, ": '", jump.label,
           "' is not a list of labels");
    for (std::string_view name : label->branchTargets)
      add(name);
  }
  scopes.pop_back();
}

void Symbols::finish() {
  if (!dynamicShared)
    return;
  kernel.staticSharedBytes =
      alignTo(kernel.staticSharedBytes, dynamicAlignment);
  kernel.constants.push_back(
      {*dynamicShared, kSharedBase + kernel.staticSharedBytes});
}
