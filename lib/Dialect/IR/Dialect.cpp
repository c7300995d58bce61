//===- Dialect.cpp - Registration and generated op code -------------------===//

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
struct Inliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

/// Stamps bytecode with a version, so that a later release knows what to
/// upgrade and an earlier one what to refuse.
struct Bytecode final : BytecodeDialectInterface {
  explicit Bytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  static constexpr uint64_t kVersion = 1;

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > kVersion) {
      reader.emitError() << "this file has version " << version
                         << " of the qops dialect, but this release reads up "
                            "to version "
                         << kVersion;
      return nullptr;
    }
    return std::make_unique<DialectVersion>();
  }
};
} // namespace

void QopsDialect::initialize() {
  registerTypes();
  addOperations<
#define GET_OP_LIST
#include "qops/Dialect/IR/Ops.cpp.inc"
      >();
  addInterfaces<Bytecode, Inliner>();
}

#include "qops/Dialect/IR/Dialect.cpp.inc"
#include "qops/Dialect/IR/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "qops/Dialect/IR/Ops.cpp.inc"
