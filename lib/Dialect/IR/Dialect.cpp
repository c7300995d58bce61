//===- Dialect.cpp - Registration and generated op code -------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;

/// Refuses a name in `given` that is missing from `kept`, the properties that
/// the op has stored. The op drops the names that it does not know.
static LogicalResult
verifyPropertyNames(Attribute given, Attribute kept,
                    function_ref<InFlightDiagnostic()> emitError) {
  auto known = dyn_cast_if_present<DictionaryAttr>(kept);
  for (NamedAttribute property : cast<DictionaryAttr>(given))
    // MLIR reads this older spelling too.
    if (property.getName() != "operand_segment_sizes" &&
        !(known && known.contains(property.getName())))
      return emitError() << "it has no attribute '"
                         << property.getName().getValue() << "'";
  return success();
}

namespace {
struct Inliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

/// Registers as `Op`, but refuses an unknown name in the `<{...}>` of the
/// generic syntax, which the generated code would skip.
template <typename Op>
struct WithStrictProperties : Op {
  using Op::Op;

  static TypeID resolveTypeID() { return TypeID::get<Op>(); }

  template <typename Properties>
  static LogicalResult
  setPropertiesFromAttr(Properties &properties, Attribute given,
                        function_ref<InFlightDiagnostic()> emitError) {
    if (failed(Op::setPropertiesFromAttr(properties, given, emitError)))
      return failure();
    return verifyPropertyNames(
        given, Op::getPropertiesAsAttr(given.getContext(), properties),
        emitError);
  }
};

template <typename... Ops>
void addStrictOperations(Dialect &dialect) {
  (RegisteredOperationName::insert<WithStrictProperties<Ops>>(dialect), ...);
}
} // namespace

void QopsDialect::initialize() {
  registerTypes();
  addStrictOperations<
#define GET_OP_LIST
#include "qops/Dialect/IR/Ops.cpp.inc"
      >(*this);
  addInterfaces<Inliner>();
  registerBytecode();
}

#include "qops/Dialect/IR/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "qops/Dialect/IR/Ops.cpp.inc"
