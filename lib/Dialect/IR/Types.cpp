//===- Types.cpp - Types and enumerations ---------------------------------===//

#include "qops/Dialect/IR/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qops;

#include "qops/Dialect/IR/Enums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "qops/Dialect/IR/Types.cpp.inc"

void QopsDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "qops/Dialect/IR/Types.cpp.inc"
      >();
}

LogicalResult DynamicType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  Storage, std::optional<int64_t> axis) {
  if (axis && *axis < 0)
    return emitError() << "axis is " << *axis << ", expected at least 0";
  return success();
}

LogicalResult RowwiseType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  unsigned bits, RowFormat format) {
  if (format == RowFormat::Separate && bits != 8)
    return emitError() << "a separate row has " << bits
                       << "-bit codes, expected 8";
  if (bits != 8 && bits != 4 && bits != 2)
    return emitError() << "a fused row has " << bits
                       << "-bit codes, expected 8, 4 or 2";
  return success();
}

LogicalResult BlockedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  unsigned bits, bool, int64_t blockSize,
                                  FloatType scaleType, bool, bool) {
  if (bits != 8 && bits != 4 && bits != 2)
    return emitError() << "a block has " << bits
                       << "-bit codes, expected 8, 4 or 2";
  if (blockSize < 1 || blockSize > kLargestBlock ||
      blockSize % kBlockMultiple != 0)
    return emitError() << "block size is " << blockSize
                       << ", expected a multiple of " << kBlockMultiple
                       << " up to " << kLargestBlock;
  if (!isa_and_present<Float32Type, Float16Type, BFloat16Type>(scaleType))
    return emitError() << "a block's scale is " << scaleType
                       << ", expected f32, f16 or bf16";
  return success();
}

Type BlockedType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef codes;
  int64_t blockSize = 0;
  FloatType scaleType;
  if (parser.parseLess() || parser.parseKeyword(&codes) ||
      parser.parseComma() || parser.parseInteger(blockSize) ||
      parser.parseComma() || parser.parseType(scaleType))
    return {};
  bool hasZeroPoints = false, isTransposed = false;
  while (succeeded(parser.parseOptionalComma()))
    if (succeeded(parser.parseOptionalKeyword("zero_points")))
      hasZeroPoints = true;
    else if (succeeded(parser.parseKeyword("transposed", " or 'zero_points'")))
      isTransposed = true;
    else
      return {};
  if (parser.parseGreater())
    return {};

  unsigned bits = 0;
  bool isSigned = codes.starts_with("i");
  if ((!isSigned && !codes.starts_with("u")) ||
      codes.drop_front().getAsInteger(10, bits)) {
    parser.emitError(loc) << "codes are '" << codes
                          << "', expected u2, i2, u4, i4, u8 or i8";
    return {};
  }
  return parser.getChecked<BlockedType>(loc, parser.getContext(), bits,
                                        isSigned, blockSize, scaleType,
                                        hasZeroPoints, isTransposed);
}

void BlockedType::print(AsmPrinter &printer) const {
  printer << '<' << (getIsSigned() ? 'i' : 'u') << getBits() << ", "
          << getBlockSize() << ", " << getScaleType()
          << (getHasZeroPoints() ? ", zero_points" : "")
          << (getIsTransposed() ? ", transposed" : "") << '>';
}

BlockedType BlockedType::getActivationType() const {
  return get(getContext(), 8, /*isSigned=*/true, getBlockSize(),
             Float32Type::get(getContext()), /*hasZeroPoints=*/false,
             /*isTransposed=*/false);
}

BlockedType BlockedType::transpose() const {
  return get(getContext(), getBits(), getIsSigned(), getBlockSize(),
             getScaleType(), getHasZeroPoints(), !getIsTransposed());
}
