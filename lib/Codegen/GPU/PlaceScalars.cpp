//===- PlaceScalars.cpp - Scalars stay where their data is ----------------===//
//
// Reading a scale that a kernel has computed would make the host wait for the
// stream. So each stretch (sequence) of scalar ops that touches memory, with
// all that depends on it, becomes a kernel of one thread. It leaves its results
// in cells, which are device buffers of one scalar:
//
//   %s = memref.load %scale           gpu.launch (one thread) {
//   %m = arith.divf %s, %t              %s = ...; %m = ...
//   cf.assert %ok, "bad scale"   =>     if (%ok) %cell = %m else @status = 1 }
//   gpu.launch { ... %m ... }         gpu.launch {
//                                       if (@status == 0) { ... %cell ... } }
//
// A failed check sets the status, and later kernels do nothing. It traps if
// the runtime says that nobody will read the status. The host waits for a cell
// only if a size, a branch or a result depends on it.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Regions.h"
#include "Launches.h"
#include "PassDialects.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Runtime/CheckValues.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUPLACESCALARSPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The most ops in a stretch. Each may add a buffer to the kernel's parameters,
/// which are limited.
constexpr size_t kLongestStretch = 96;

/// Whether `op` can run in a kernel: it launches, allocates and calls nothing.
static bool isScalarCode(Operation *op) {
  if (isCheck(op))
    return true;
  auto isStorable = [](Type type) {
    return type.isIntOrIndexOrFloat() || isa<VectorType, ComplexType>(type);
  };
  auto isHostOnly = [](Operation *nested) {
    return isCheck(nested) ||
           isa<gpu::LaunchOp, CallOpInterface, vector::PrintOp>(nested) ||
           hasEffect<MemoryEffects::Allocate>(nested) ||
           hasEffect<MemoryEffects::Free>(nested);
  };
  return !op->hasTrait<OpTrait::IsTerminator>() &&
         llvm::all_of(op->getResultTypes(), isStorable) &&
         !anyOpIn(op, isHostOnly);
}

static bool touchesMemory(Operation *op) {
  return !isCheck(op) && !isMemoryEffectFree(op);
}

/// Whether `loop`, which the host has to run, loads single elements and
/// launches or calls nothing.
static bool isSerialOverMemory(Operation *loop) {
  return anyOpIn(loop, llvm::IsaPred<memref::LoadOp>) &&
         !anyOpIn(loop, llvm::IsaPred<gpu::LaunchOp, CallOpInterface>);
}

static Value getWord(ScalarBuilder &b, StringRef global) {
  return memref::GetGlobalOp::create(b, MemRefType::get({}, b.getI32Type()),
                                     global);
}

/// A check of what an earlier one in its block has checked cannot fail.
static void eraseRepeatedChecks(Block *block) {
  DenseSet<Value> checked;
  for (Operation &op : llvm::make_early_inc_range(*block))
    if (isCheck(&op) && !checked.insert(op.getOperand(0)).second)
      op.erase();
}

/// The memref type of a `QopsCheckValues`.
static MemRefType getRecordType(Builder &b) {
  return MemRefType::get({1 + kQopsMostCheckValues}, b.getI64Type());
}

/// What `cell` holds after `op`, on the host.
static Value download(Value cell, Operation *op) {
  auto b = ScalarBuilder::atBlockBegin(
      op->getLoc(), &op->getParentOfType<func::FuncOp>().front());
  Value copy = memref::AllocaOp::create(b, cast<MemRefType>(cell.getType()));
  b.setInsertionPointAfter(op);
  gpu::MemcpyOp::create(b, /*asyncToken=*/Type(), ValueRange(), copy, cell);
  return memref::LoadOp::create(b, copy, ValueRange());
}

/// The loads of the scalars that give the size of a buffer, or say which rows
/// of a cache are written. All layers share them, so the host fetches them
/// once, and not what each layer computes from them.
static DenseSet<Operation *> findSizeSources(func::FuncOp function) {
  SetVector<Value> needed;
  function.walk([&](memref::AllocOp alloc) {
    needed.insert_range(alloc.getDynamicSizes());
  });
  for (BlockArgument argument : function.getArguments())
    for (Operation *user : argument.getUsers())
      if (auto view = dyn_cast<memref::SubViewOp>(user);
          view && llvm::any_of(view->getUsers(), [&](Operation *reader) {
            return hasEffect<MemoryEffects::Write>(reader, view);
          }))
        needed.insert_range(view.getOffsets());
  DenseSet<Operation *> loads;
  for (size_t index = 0; index < needed.size(); ++index) {
    Operation *op = needed[index].getDefiningOp();
    if (auto load = dyn_cast_if_present<memref::LoadOp>(op)) {
      if (load.getIndices().empty() && load->getParentOp() == function &&
          load.getMemRefType().getLayout().isIdentity() &&
          (isa<BlockArgument>(load.getMemRef()) ||
           load.getMemRef().getDefiningOp<memref::AllocOp>()))
        loads.insert(op);
    } else if (op && isMemoryEffectFree(op)) {
      needed.insert_range(getValuesUsedBy(op));
    }
  }
  return loads;
}

/// Whether `op` is the last step of a long float sum, which adds in `f64` one
/// number for each block of terms. That is too little work for a warning.
static bool addsBlockSums(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && loop.getBody()->getOperations().size() == 4 &&
         matchPattern(
             loop.getBody()->getTerminator(),
             m_Op<scf::YieldOp>(m_Op<arith::AddFOp>(
                 matchers::m_Any(), m_Op<arith::ExtFOp>(m_Op("memref.load")))));
}

namespace {
class ScalarPlacer {
public:
  explicit ScalarPlacer(MLIRContext *context) {
    statuses.try_emplace(StringAttr::get(context, "success"), 0);
  }

  void place(Block &block);
  void readCells();
  void skipAfterFailure(func::FuncOp function, bool mayHaveFailed);

  /// The status code of each error message.
  llvm::MapVector<Attribute, int64_t> statuses;
  /// Whether any message prints run-time values.
  bool keepsValues = false;
  /// The loads that the host does, so that what depends on them stays there.
  DenseSet<Operation *> hostLoads;

private:
  using Stretch = llvm::SetVector<Operation *>;

  void launch(Stretch &stretch, Operation *before);

  /// Where each value that a kernel has computed is kept.
  llvm::MapVector<Value, Value> cells;
  /// The kernels that hold a check.
  DenseSet<Operation *> checkKernels;
};
} // namespace

/// Moves `stretch` into a kernel. Its values that are used elsewhere get cells.
void ScalarPlacer::launch(Stretch &stretch, Operation *before) {
  if (stretch.empty())
    return;
  ScalarBuilder b(stretch.front()->getLoc(), before);
  Block *block = before->getBlock();
  for (Operation *op : stretch)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !stretch.contains(block->findAncestorOpInBlock(*user));
          }))
        cells[result] =
            memref::AllocOp::create(b, MemRefType::get({}, result.getType()));

  bool checks = llvm::any_of(stretch, isCheck);
  Value status = checks ? getWord(b, kStatusName) : Value();
  Value record;
  if (llvm::any_of(stretch, [](Operation *op) {
        return isCheck(op) && !getCheckMessage(op).values.empty();
      }))
    record = memref::GetGlobalOp::create(b, getRecordType(b), kCheckValuesName);
  keepsValues |= static_cast<bool>(record);
  Value trapFlag = checks ? getWord(b, kTrapFlagName) : Value();
  gpu::LaunchOp kernel = emitLaunch(b, checks ? "check" : "scalars",
                                    {b.index(1), 1}, [](Value, Value) {});
  b.setInsertionPointToStart(&kernel.getBody().front());
  if (checks)
    checkKernels.insert(kernel);
  for (Operation *op : stretch) {
    if (isCheck(op)) {
      CheckMessage message = getCheckMessage(op);
      auto holds =
          scf::IfOp::create(b, op->getOperand(0), /*withElseRegion=*/true);
      b.setInsertionPointToStart(holds.elseBlock());
      auto entry =
          statuses.try_emplace(b.getStringAttr(message.text), statuses.size());
      memref::StoreOp::create(b, b.i32(entry.first->second), status,
                              ValueRange());
      if (!message.values.empty())
        for (auto [index, word] : llvm::enumerate(emitCheckValues(b, message)))
          memref::StoreOp::create(b, word, record, b.index(index));
      b.when(
          b.less(b.i32(0), memref::LoadOp::create(b, trapFlag, ValueRange())),
          [&] { LLVM::Trap::create(b); });
      b.setInsertionPointToStart(holds.thenBlock());
      op->erase();
      continue;
    }
    if (isa<LoopLikeOpInterface>(op) && !addsBlockSums(op))
      warnOfSingleThread(op);
    op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
    for (Value result : op->getResults())
      if (Value cell = cells.lookup(result))
        memref::StoreOp::create(b, result, cell, ValueRange());
  }
  stretch.clear();
}

/// Replaces each use of a value outside the kernel that computes it by a read
/// of its cell.
void ScalarPlacer::readCells() {
  for (auto [value, cell] : cells) {
    auto source = value.getDefiningOp()->getParentOfType<gpu::LaunchOp>();
    DenseMap<Operation *, Value> reads;
    for (OpOperand &use : llvm::make_early_inc_range(value.getUses())) {
      auto kernel = use.getOwner()->getParentOfType<gpu::LaunchOp>();
      if (kernel == source)
        continue;
      Value &read = reads[kernel];
      if (!read && kernel) {
        auto b = ScalarBuilder::atBlockBegin(kernel.getLoc(),
                                             &kernel.getBody().front());
        read = memref::LoadOp::create(b, cell, ValueRange());
      } else if (!read) {
        read = download(cell, source);
      }
      use.set(read);
    }
  }
  cells.clear();
}

void ScalarPlacer::place(Block &block) {
  Stretch stretch;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (hostLoads.erase(&op)) {
      launch(stretch, &op);
      op.getResult(0).replaceAllUsesWith(download(op.getOperand(0), &op));
      op.erase();
      continue;
    }
    SetVector<Value> used = getValuesUsedBy(&op);
    bool continues = llvm::any_of(used, [&](Value value) {
      return stretch.contains(value.getDefiningOp());
    });
    bool isScalar = isScalarCode(&op);
    if (isScalar && (continues || touchesMemory(&op) ||
                     llvm::any_of(used, [&](Value value) {
                       return cells.contains(value);
                     }))) {
      if (stretch.size() == kLongestStretch)
        launch(stretch, &op);
      stretch.insert(&op);
      continue;
    }
    // A stretch may be moved past ops that cannot observe that, so that it
    // grows as long as possible.
    bool isPassable = isCheck(&op)
                          ? llvm::none_of(stretch, isCheck)
                          : isa<memref::AllocOp>(op) || isMemoryEffectFree(&op);
    if (continues || !isPassable || isa<gpu::LaunchOp>(op) ||
        op.hasTrait<OpTrait::IsTerminator>())
      launch(stretch, &op);
    if (!isScalar && isa<LoopLikeOpInterface>(op) && isSerialOverMemory(&op))
      warnOfSingleThread(&op);
    if (!isScalar && !isa<gpu::LaunchOp>(op))
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          place(nested);
  }
}

void ScalarPlacer::skipAfterFailure(func::FuncOp function, bool mayHaveFailed) {
  for (Block &block : function.getBody())
    for (Operation &op : block) {
      SmallVector<gpu::LaunchOp> kernels;
      op.walk([&](gpu::LaunchOp kernel) { kernels.push_back(kernel); });
      // In a loop, a kernel also runs after the later checks of the previous
      // iteration.
      bool checks = llvm::any_of(kernels, [&](gpu::LaunchOp kernel) {
        return checkKernels.contains(kernel);
      });
      mayHaveFailed |= checks && !isa<gpu::LaunchOp>(op);
      for (gpu::LaunchOp kernel :
           mayHaveFailed ? ArrayRef(kernels) : ArrayRef<gpu::LaunchOp>()) {
        ScalarBuilder b(kernel.getLoc(), kernel);
        Value status = getWord(b, kStatusName);
        Block &body = kernel.getBody().front();
        b.setInsertionPointToStart(&body);
        Value code = memref::LoadOp::create(b, status, ValueRange());
        auto guard = scf::IfOp::create(b, b.equal(code, b.i32(0)));
        guard.thenBlock()->getOperations().splice(
            guard.thenBlock()->begin(), body.getOperations(),
            std::next(guard->getIterator()),
            body.getTerminator()->getIterator());
      }
      mayHaveFailed |= checks;
    }
}

namespace {
struct GpuPlaceScalarsPass
    : qops::impl::GpuPlaceScalarsPassBase<GpuPlaceScalarsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    ScalarPlacer placer(&getContext());
    bool isFlat = true;
    for (auto function : module.getOps<func::FuncOp>()) {
      function.walk([&](func::CallOp) { isFlat = false; });
      isFlat &= function.isExternal() || function.getBody().hasOneBlock();
      function.walk(eraseRepeatedChecks);
      placer.hostLoads = findSizeSources(function);
      for (Block &block : function.getBody())
        placer.place(block);
      placer.readCells();
    }
    if (placer.statuses.size() == 1)
      return;

    for (auto function : module.getOps<func::FuncOp>())
      placer.skipAfterFailure(function, /*mayHaveFailed=*/!isFlat);
    auto b = OpBuilder::atBlockBegin(module.getBody());
    auto declare = [&](StringRef name, MemRefType type) {
      memref::GlobalOp::create(b, module.getLoc(), name,
                               b.getStringAttr("private"), type,
                               /*initial_value=*/Attribute(),
                               /*constant=*/false, /*alignment=*/nullptr);
    };
    for (StringRef name : {kStatusName, kTrapFlagName})
      declare(name, MemRefType::get({}, b.getI32Type()));
    if (placer.keepsValues)
      declare(kCheckValuesName, getRecordType(b));
    module->setAttr(kDeviceMessagesAttrName,
                    b.getArrayAttr(llvm::to_vector(
                        llvm::make_first_range(placer.statuses))));
  }
};
} // namespace
