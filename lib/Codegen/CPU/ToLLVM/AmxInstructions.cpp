//===- AmxInstructions.cpp - What the amx dialect leaves to us ------------===//

#include "AmxInstructions.h"

#include "Codegen/CPU/RuntimeCalls.h"
#include "DotInstructions.h"
#include "mlir/Dialect/AMX/AMXDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Dialect/IR/StepAttributes.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;
using namespace mlir::qops;

constexpr StringLiteral kAllowTilesName = "qopsAllowTiles";

void qops::allowTiles(ScalarBuilder &b) { callRuntime(b, kAllowTilesName, {}); }

void qops::markAsStreamed(Value tile) {
  tile.getDefiningOp()->setDiscardableAttr(kStreamedAttrName,
                                           UnitAttr::get(tile.getContext()));
}

static void selectStreamedLoad(amx::TileLoadOp load) {
  if (!load->hasAttr(kStreamedAttrName))
    return;
  ScalarBuilder b(load.getLoc(), load);
  amx::TileType type = load.getTileType();
  SmallVector<Value> operands = {
      b.constant(b.getI16Type(), type.getDimSize(0)),
      b.constant(b.getI16Type(), type.getDimSize(1)),
      getAddress(b, load.getBase(), load.getIndices().front()),
      b.convert(load.getStride(), b.getI64Type())};
  auto call = LLVM::CallIntrinsicOp::create(
      b, b.getType<LLVM::LLVMX86AMXType>(),
      b.getStringAttr("llvm.x86.tileloaddt164.internal"), operands);
  load->replaceAllUsesWith(
      UnrealizedConversionCastOp::create(b, type, call.getResult(0)));
  load.erase();
}

/// `length` elements from `column` of a row of `tile`.
static Value readTile(ScalarBuilder &b, Value tile, Value row, Value column,
                      int64_t length) {
  auto load = cast<amx::TileLoadOp>(tile.getDefiningOp());
  Value start = b.add(load.getIndices().front(), b.mul(row, load.getStride()));
  return vector::LoadOp::create(b, VectorType::get(length, b.getI8Type()),
                                load.getBase(), b.add(start, column));
}

/// The sums of one row after `op`.
static Value multiplyRow(ScalarBuilder &b, amx::TileMulIOp op, Value row,
                         Value sums) {
  constexpr int64_t kDepth = 4;
  int64_t lanes = cast<VectorType>(sums.getType()).getNumElements();
  Value zero = b.index(0), steps = b.index(op.getRhsTileType().getDimSize(0));
  return b
      .loop(zero, steps, 1, sums,
            [&](Value step, ValueRange carried) {
              Value x =
                  readTile(b, op.getLhs(), row, b.mul(step, kDepth), kDepth);
              Value w = readTile(b, op.getRhs(), step, zero, lanes * kDepth);
              x = b.convert(x, b.getI32Type(), !op.getIsZextLhs());
              w = b.convert(w, b.getI32Type(), !op.getIsZextRhs());
              Value sum = carried[0];
              for (int64_t k : llvm::seq(kDepth)) {
                Value input = vector::ShuffleOp::create(
                    b, x, x, SmallVector<int64_t>(lanes, k));
                Value weights = vector::ShuffleOp::create(
                    b, w, w,
                    llvm::map_to_vector(llvm::seq(lanes), [&](int64_t n) {
                      return n * kDepth + k;
                    }));
                sum = b.add(sum, b.mul(input, weights));
              }
              return SmallVector<Value>{sum};
            })
      .front();
}

/// Groups the SSA values that are successive states of one accumulator tile.
static llvm::EquivalenceClasses<Value> findRegisters(Operation *kernel) {
  llvm::EquivalenceClasses<Value> registers;
  kernel->walk(
      [&](amx::TileMulIOp op) { registers.unionSets(op.getAcc(), op); });
  kernel->walk([&](scf::ForOp loop) {
    for (auto [first, argument, next, result] :
         llvm::zip(loop.getInits(), loop.getRegionIterArgs(),
                   loop.getYieldedValues(), loop.getResults()))
      for (Value value : {first, Value(argument), next})
        if (isa<amx::TileType>(value.getType()))
          registers.unionSets(result, value);
  });
  return registers;
}

/// Emulates `op` on `sums`, the buffer that stands for its accumulator tile.
static void emulateOnSums(Operation *op, Value sums) {
  ScalarBuilder b(op->getLoc(), op);
  ArrayRef<int64_t> shape = cast<MemRefType>(sums.getType()).getShape();
  auto type = VectorType::get(shape[1], b.getI32Type());
  Value zero = b.index(0);
  b.loop(zero, b.index(shape[0]), 1, [&](Value row) {
    Value values =
        isa<amx::TileZeroOp>(op)
            ? b.constant(type, 0)
            : vector::LoadOp::create(b, type, sums, ValueRange{row, zero});
    if (auto product = dyn_cast<amx::TileMulIOp>(op))
      values = multiplyRow(b, product, row, values);
    if (auto store = dyn_cast<amx::TileStoreOp>(op))
      vector::StoreOp::create(
          b, values, store.getBase(),
          b.add(store.getIndices().front(), b.mul(row, store.getStride())));
    else
      vector::StoreOp::create(b, values, sums, ValueRange{row, zero});
  });
}

static void emulateTiles(scf::ForallOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    if (isa_and_present<amx::AMXDialect>(op->getDialect()))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  ScalarBuilder b(kernel.getLoc(), &kernel.getBody()->front());
  llvm::EquivalenceClasses<Value> registers = findRegisters(kernel);
  DenseMap<Value, Value> buffers;
  for (Operation *op : ops) {
    if (isa<amx::TileLoadOp>(op))
      continue;
    auto store = dyn_cast<amx::TileStoreOp>(op);
    Value tile = store ? Value(store.getVal()) : op->getResult(0);
    Value &buffer = buffers[registers.getOrInsertLeaderValue(tile)];
    if (!buffer)
      buffer = memref::AllocaOp::create(
          b, MemRefType::get(cast<amx::TileType>(tile.getType()).getShape(),
                             b.getI32Type()));
    emulateOnSums(op, buffer);
  }

  // Loops are left to carry a constant, which canonicalization removes.
  Value nothing = b.index(0);
  for (const auto *member : registers)
    Value(member->getData()).setType(nothing.getType());
  for (Operation *op : ops) {
    for (Value tile : op->getResults())
      tile.replaceAllUsesWith(nothing);
    op->erase();
  }
}

void qops::selectTileInstructions(Operation *root, bool emulate) {
  root->walk([&](scf::ForallOp kernel) {
    if (!kernel->hasAttr(kKernelAttrName))
      return;
    if (emulate)
      emulateTiles(kernel);
    else
      kernel.walk(selectStreamedLoad);
  });
  if (emulate)
    root->walk([](func::CallOp call) {
      if (call.getCallee() == kAllowTilesName)
        call.erase();
    });
}
