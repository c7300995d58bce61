//===- StepAttributes.cpp - What passes note on upstream ops --------------===//

#include "qops/Dialect/IR/StepAttributes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qops/Dialect/IR/FloatSums.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
enum class ValueKind : uint8_t { Unit, Name, Count, Texts };

struct StepAttribute {
  StringLiteral name;
  ValueKind value;
  /// The ops that it belongs on.
  StringLiteral place, otherPlace = "";
};
} // namespace

constexpr StepAttribute kStepAttributes[] = {
    {kByteZeroPointsAttrName, ValueKind::Unit, "linalg.generic"},
    {kLongSumFallbackAttrName, ValueKind::Unit, "linalg.generic"},
    {kInBoundsAttrName, ValueKind::Unit, "linalg.generic"},
    {kFitsAttrName, ValueKind::Unit, "arith.minnumf"},
    {kInterleavedAttrName, ValueKind::Unit, "arith.addf", "arith.mulf"},
    {kDotAttrName, ValueKind::Name, "vector.contract"},
    {kPartialAttrName, ValueKind::Unit, "vector.contract"},
    {kMemoryOperandAttrName, ValueKind::Unit, "vector.load"},
    {kStreamedAttrName, ValueKind::Unit, "amx.tile_load", "memref.prefetch"},
    {kKernelAttrName, ValueKind::Name, "scf.forall", "gpu.launch"},
    {kCyclesAttrName, ValueKind::Count, "scf.forall", "func.func"},
    {kTimedKernelAttrName, ValueKind::Name, "func.call"},
    {kSharedAttrName, ValueKind::Unit, "func.func"},
    {kCheckMessagesAttrName, ValueKind::Texts, "func.call"},
    {kForeignAttrName, ValueKind::Unit, "func.func"},
    {"qops.probed", ValueKind::Unit, "func.func"}};

/// What `value` should have been; empty if it is right.
static StringRef findExpectedValue(Attribute value, ValueKind kind) {
  auto name = dyn_cast<StringAttr>(value);
  auto count = dyn_cast<IntegerAttr>(value);
  auto list = dyn_cast<ArrayAttr>(value);
  switch (kind) {
  case ValueKind::Unit:
    return isa<UnitAttr>(value) ? "" : "no value";
  case ValueKind::Name:
    return name && !name.empty() ? "" : "a name";
  case ValueKind::Count:
    return count && count.getType().isSignlessInteger(64) && count.getInt() >= 0
               ? ""
               : "an i64 of at least 0";
  case ValueKind::Texts:
    return list && llvm::all_of(list, llvm::IsaPred<StringAttr>)
               ? ""
               : "a list of strings";
  }
  llvm_unreachable("every kind is above");
}

/// Outlining makes a function of a range of tasks.
static LogicalResult verifyTaskLoop(scf::ForallOp loop) {
  if (loop.getRank() == 1 && loop.isNormalized() && loop.getNumResults() == 0 &&
      loop->hasAttr(kCyclesAttrName))
    return success();
  return loop.emitError() << kKernelAttrName
                          << " needs a loop over one index from 0, with no "
                          << "results, and with " << kCyclesAttrName;
}

std::optional<LogicalResult>
qops::verifyStepAttribute(Operation *op, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  const auto *row =
      llvm::find_if(kStepAttributes, [&](const StepAttribute &known) {
        return known.name == name;
      });
  if (row == std::end(kStepAttributes))
    return std::nullopt;
  if (StringRef expected = findExpectedValue(attribute.getValue(), row->value);
      !expected.empty())
    return op->emitError() << name << " is " << attribute.getValue()
                           << ", expected " << expected;
  // Upstream's conversions hand attributes on to the ops that they make.
  if (op->getName().getDialectNamespace() == "llvm")
    return success();
  StringRef place = op->getName().getStringRef();
  if (place != row->place && place != row->otherPlace)
    return op->emitError() << name << " belongs on " << row->place
                           << (row->otherPlace.empty() ? "" : " or ")
                           << row->otherPlace;
  auto loop = dyn_cast<scf::ForallOp>(op);
  return loop && name == kKernelAttrName ? verifyTaskLoop(loop) : success();
}
