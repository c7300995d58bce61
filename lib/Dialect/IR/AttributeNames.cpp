//===- AttributeNames.cpp - Refusing attributes that would be ignored -----===//

#include "qops/Dialect/IR/AttributeNames.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

constexpr StringLiteral kUserAttrNames[] = {
    kCacheAttrName,       kConstantAttrName,  kCpuScheduleAttrName,
    kGpuScheduleAttrName, kKeepFloatAttrName, kNameAttrName};

/// What the pipelines leave on a module for the runtime.
constexpr StringLiteral kModuleAttrNames[] = {
    "qops.constants", "qops.device_messages", "qops.kernels", "qops.lifted",
    "qops.messages",  "qops.prepared",        "qops.steps"};

/// "; did you mean ...?", if one of `known` is close to `name`.
template <typename Names>
static std::string suggestName(StringRef name, const Names &known) {
  constexpr unsigned kMostEdits = 3;
  auto distance = [&](StringRef other) { return name.edit_distance(other); };
  auto nearest = llvm::min_element(known, [&](StringRef lhs, StringRef rhs) {
    return distance(lhs) < distance(rhs);
  });
  if (nearest == std::end(known) || distance(*nearest) > kMostEdits)
    return "";
  return ("; did you mean '" + StringRef(*nearest) + "'?").str();
}

LogicalResult qops::verifyAttributeNames(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (StringRef name = attribute.getName(); !name.contains('.'))
      return op->emitOpError()
             << "has no attribute '" << name << "'"
             << suggestName(name, op->getName().getAttributeNames());
  return success();
}

static bool isListOfStrings(Attribute attribute) {
  auto list = dyn_cast<ArrayAttr>(attribute);
  return list && llvm::all_of(list, llvm::IsaPred<StringAttr>);
}

LogicalResult QopsDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  auto requirePlace = [&](bool isRight, StringRef place) -> LogicalResult {
    return isRight ? success()
                   : op->emitError() << name << " belongs on " << place;
  };
  auto requireValue = [&](bool isRight, StringRef expected) -> LogicalResult {
    return isRight ? success()
                   : op->emitError() << name << " is " << value << ", expected "
                                     << expected;
  };
  if (name == kConstantAttrName || name == kCacheAttrName)
    return requirePlace(false, "a function's argument");
  if (name == kNameAttrName)
    return requirePlace(false, "a function's argument or result");
  if (name == kCpuScheduleAttrName || name == kGpuScheduleAttrName)
    return requirePlace(isa<FunctionOpInterface>(op), "a function");
  if (name == kKeepFloatAttrName)
    return success(
        succeeded(requirePlace(op->getNumResults() != 0,
                               "an op that has a result")) &&
        succeeded(requireValue(isa<UnitAttr>(value) || isListOfStrings(value),
                               "no value, or a list of names")));
  if (llvm::is_contained(kModuleAttrNames, name))
    return requirePlace(isa<ModuleOp>(op), "a module that qops has lowered");
  if (std::optional<LogicalResult> verdict = verifyStepAttribute(op, attribute))
    return *verdict;
  return op->emitError() << "qops has no attribute '" << name << "'"
                         << suggestName(name, kUserAttrNames);
}

static bool isName(NamedAttribute attribute) {
  return attribute.getName() == kNameAttrName &&
         isa<StringAttr>(attribute.getValue());
}

LogicalResult QopsDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned index,
                                                    NamedAttribute attribute) {
  if (isName(attribute))
    return success();
  StringRef name = attribute.getName();
  if (name != kConstantAttrName && name != kCacheAttrName)
    return op->emitError() << "argument " << index << " has " << name
                           << ", expected " << kConstantAttrName << ", "
                           << kCacheAttrName << ", or " << kNameAttrName
                           << " with a string";
  // `true` says what the bare name does.
  auto flag = dyn_cast<BoolAttr>(attribute.getValue());
  if (isa<UnitAttr>(attribute.getValue()) || (flag && flag.getValue()))
    return success();
  return op->emitError()
         << "argument " << index << " has " << name << " = "
         << attribute.getValue()
         << ", expected no value; leave it out for an argument that "
         << (name == kCacheAttrName ? "is no cache" : "changes");
}

LogicalResult QopsDialect::verifyRegionResultAttribute(
    Operation *op, unsigned, unsigned index, NamedAttribute attribute) {
  if (isName(attribute))
    return success();
  return op->emitError() << "result " << index << " has "
                         << attribute.getName().getValue() << ", expected "
                         << kNameAttrName << " with a string";
}
