//===- Attributes.cpp - Formats, layouts and schedules --------------------===//

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "qops/Dialect/Kernel/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qkernel;

#include "qops/Dialect/Kernel/Enums.cpp.inc"
#include "qops/Dialect/Kernel/Interfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "qops/Dialect/Kernel/Attributes.cpp.inc"

void QKernelDialect::addAttributeKinds() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "qops/Dialect/Kernel/Attributes.cpp.inc"
      >();
}

LogicalResult FormatAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Type number) {
  auto integer = dyn_cast<IntegerType>(number);
  if (integer ? !integer.isSignless() && integer.getWidth() >= 2 &&
                    integer.getWidth() <= 16
              : isa<Float32Type, Float16Type, BFloat16Type>(number))
    return success();
  return emitError() << "the format is " << number
                     << ", expected si2 to si16, ui2 to ui16, f16, bf16 or f32";
}

Type FormatAttr::getStorageType() const {
  return isFloat() ? getNumber()
                   : IntegerType::get(getContext(),
                                      getNumber().getIntOrFloatBitWidth());
}

Type FormatAttr::getSumType() const {
  return isFloat() ? Type(Float32Type::get(getContext()))
                   : IntegerType::get(getContext(), 32);
}

DirectAttr DirectAttr::withTile(int64_t rows, int64_t columns) const {
  // The cost of the old tile says nothing of the new one.
  return get(getContext(), getTarget(), getInstruction(), rows, columns,
             getTask(), getGroup(), getHalfWeights(), /*tile_cycles=*/0,
             getOverlapped(), getPaired(), getFlips());
}

DirectAttr DirectAttr::withTask(int64_t task) const {
  return get(getContext(), getTarget(), getInstruction(), getRows(),
             getColumns(), task, getGroup(), getHalfWeights(), getTileCycles(),
             getOverlapped(), getPaired(), getFlips());
}

UnpackedAttr UnpackedAttr::withTask(int64_t task) const {
  return get(getContext(), getTarget(), getInstruction(), getRows(), task);
}

NarrowAttr NarrowAttr::withTask(int64_t task) const {
  return get(getContext(), getTarget(), getRows(), task);
}

AmxAttr AmxAttr::withTask(int64_t task) const {
  return get(getContext(), getTarget(), task, getGather());
}

WinogradAttr WinogradAttr::withTask(int64_t task) const {
  return get(getContext(), getTarget(), getTile(), getRows(), getColumns(),
             task, getPaired());
}
