//===- Bytecode.cpp - Versions of the dialect in bytecode -----------------===//

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/Encoding.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;

/// Version 2 adds `qops.assert`, and `wide_sums` on a matmul.
constexpr uint64_t kDialectVersion = 2;

namespace {
struct Version final : DialectVersion {
  explicit Version(uint64_t number) : number(number) {}

  uint64_t number;
};

/// Stamps bytecode with a version, so that a later release knows what to
/// upgrade and an earlier one what to refuse.
struct Bytecode final : BytecodeDialectInterface {
  explicit Bytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kDialectVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > kDialectVersion) {
      reader.emitError() << "this file has version " << version
                         << " of the qops dialect, but this release reads up "
                            "to version "
                         << kDialectVersion;
      return nullptr;
    }
    return std::make_unique<Version>(version);
  }
};
} // namespace

void QopsDialect::registerBytecode() { addInterfaces<Bytecode>(); }

// Version 1 has only the segment sizes, in the form that MLIR generates.
LogicalResult MatmulOp::readProperties(DialectBytecodeReader &reader,
                                       OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  MutableArrayRef<int32_t> segments = properties.operandSegmentSizes;
  if (reader.getBytecodeVersion() >=
      bytecode::kNativePropertiesODSSegmentSize) {
    if (failed(reader.readSparseArray(segments)))
      return failure();
  } else {
    DenseI32ArrayAttr sizes;
    if (failed(reader.readAttribute(sizes)))
      return failure();
    if (sizes.asArrayRef().size() != segments.size())
      return reader.emitError(
          "a matmul has the wrong number of operand segments");
    llvm::copy(sizes.asArrayRef(), segments.begin());
  }
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion<QopsDialect>();
  if (failed(version) || static_cast<const Version *>(*version)->number < 2)
    return success();
  return reader.readOptionalAttribute(properties.wide_sums);
}

void MatmulOp::writeProperties(DialectBytecodeWriter &writer) {
  ArrayRef<int32_t> segments = getProperties().operandSegmentSizes;
  if (writer.getBytecodeVersion() >= bytecode::kNativePropertiesODSSegmentSize)
    writer.writeSparseArray(segments);
  else
    writer.writeAttribute(DenseI32ArrayAttr::get(getContext(), segments));
  writer.writeOptionalAttribute(getWideSumsAttr());
}
