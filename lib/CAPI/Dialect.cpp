//===- Dialect.cpp - qops in MLIR's C API ---------------------------------===//

#include "qops-c/Dialect.h"

#include "mlir/CAPI/Registration.h"
#include "qops/Compiler/Registration.h"
#include "qops/Dialect/IR/Types.h"

using namespace mlir;
using namespace mlir::qops;

static_assert(QopsStorageI32 == getMaxEnumValForStorage());
static_assert(QopsRowFormatFused == getMaxEnumValForRowFormat());

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Qops, qops, QopsDialect)

void qopsRegisterEverything(MlirDialectRegistry registry) {
  registerEverything(*unwrap(registry));
}

void qopsRegisterPasses() { registerPasses(); }

/// Loads the dialect, without which it has no types, and says where their
/// errors go.
static Location prepareForType(MlirContext context) {
  unwrap(context)->loadDialect<QopsDialect>();
  return UnknownLoc::get(unwrap(context));
}

MlirType qopsDynamicTypeGet(MlirContext context, QopsStorage storage,
                            int64_t axis) {
  Location loc = prepareForType(context);
  std::optional<Storage> known = symbolizeStorage(storage);
  if (!known) {
    emitError(loc, "unknown storage ") << static_cast<int>(storage);
    return {nullptr};
  }
  return wrap(DynamicType::getChecked(
      [&] { return emitError(loc); }, loc.getContext(), *known,
      axis == QOPS_NO_AXIS ? std::nullopt : std::optional(axis)));
}

MlirTypeID qopsDynamicTypeGetTypeID() { return wrap(DynamicType::getTypeID()); }

bool qopsTypeIsADynamic(MlirType type) {
  return isa<DynamicType>(unwrap(type));
}

QopsStorage qopsDynamicTypeGetStorage(MlirType type) {
  return static_cast<QopsStorage>(cast<DynamicType>(unwrap(type)).getStorage());
}

int64_t qopsDynamicTypeGetAxis(MlirType type) {
  return cast<DynamicType>(unwrap(type)).getAxis().value_or(QOPS_NO_AXIS);
}

MlirType qopsRowwiseTypeGet(MlirContext context, unsigned bits,
                            QopsRowFormat format) {
  Location loc = prepareForType(context);
  std::optional<RowFormat> known = symbolizeRowFormat(format);
  if (!known) {
    emitError(loc, "unknown row format ") << static_cast<int>(format);
    return {nullptr};
  }
  return wrap(RowwiseType::getChecked([&] { return emitError(loc); },
                                      loc.getContext(), bits, *known));
}

MlirTypeID qopsRowwiseTypeGetTypeID() { return wrap(RowwiseType::getTypeID()); }

bool qopsTypeIsARowwise(MlirType type) {
  return isa<RowwiseType>(unwrap(type));
}

unsigned qopsRowwiseTypeGetBits(MlirType type) {
  return cast<RowwiseType>(unwrap(type)).getBits();
}

QopsRowFormat qopsRowwiseTypeGetFormat(MlirType type) {
  return static_cast<QopsRowFormat>(
      cast<RowwiseType>(unwrap(type)).getFormat());
}

MlirType qopsBlockedTypeGet(MlirContext context, QopsBlockFormat format) {
  Location loc = prepareForType(context);
  auto scaleType = dyn_cast_if_present<FloatType>(unwrap(format.scaleType));
  if (!scaleType) {
    emitError(loc, "a block's scale is no float, expected f32, f16 or bf16");
    return {nullptr};
  }
  return wrap(BlockedType::getChecked(
      [&] { return emitError(loc); }, loc.getContext(), format.bits,
      format.isSigned, format.blockSize, scaleType, format.hasZeroPoints,
      format.isTransposed));
}

MlirTypeID qopsBlockedTypeGetTypeID() { return wrap(BlockedType::getTypeID()); }

bool qopsTypeIsABlocked(MlirType type) {
  return isa<BlockedType>(unwrap(type));
}

QopsBlockFormat qopsBlockedTypeGetFormat(MlirType type) {
  auto blocked = cast<BlockedType>(unwrap(type));
  return {blocked.getBits(),          blocked.getIsSigned(),
          blocked.getBlockSize(),     wrap(Type(blocked.getScaleType())),
          blocked.getHasZeroPoints(), blocked.getIsTransposed()};
}
