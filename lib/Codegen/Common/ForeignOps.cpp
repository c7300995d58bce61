//===- ForeignOps.cpp - Preserving another compiler's ops -----------------===//
//
// Bufferization and deallocation refuse an op that they know nothing of, but
// they do know a call: it only reads its tensors, and allocates its results. So
// such a "foreign" op is replaced by a call while they run, and is then
// restored with the same behaviour:
//
//   %y = host.op %x       %t = bufferization.to_tensor %x
//                    =>   %r = host.op %t
//                         %y = memref.alloc
//                         bufferization.materialize_in_destination %r in %y
//
// A function without tensors that a foreign op refers to belongs to the host
// compiler too. It is reduced to a declaration meanwhile, so that the pipeline
// adds no status to its signature.
//
// ## Foreign ops
//
// An op of another dialect, registered or not, keeps its operand types,
// attributes and regions. The pipelines run MLIR's inliner, canonicalizer and
// CSE, which treat it as its interfaces allow. It is bufferized if it has a
// `BufferizableOpInterface`, and otherwise stays on tensors.
//
// - Our ops inside its regions go only as far as linalg on tensors, with
//   `cf.assert` for their checks. A `func.call` there is an error, unless it
//   can be inlined.
// - Every function of the module is compiled and gains a status, so its loops
//   must be `scf`'s. The exception is a function without tensors, calls or
//   `cf.assert` that a foreign op names, or that is private and has its address
//   taken. To keep other code out, put it in a nested module without tensors,
//   or put ours in one and nest the pipeline on it.
// - A foreign branch may not pass a tensor. `ml_program` counts as foreign.
// - A foreign op must declare its memory effects if it returns a memref. In the
//   body of a linalg op that runs on a GPU, it must have none.
// - An unregistered op with one region may hide uses of symbols, so then no
//   call is inlined.
// - A foreign op on a quantized tensor passes the graph passes, but is an error
//   in the lowering. [Convert it along with ours](#the-lowering-as-patterns).
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Regions.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "qops/Dialect/IR/Checks.h"

namespace mlir::qops {
#define GEN_PASS_DEF_AROUNDFOREIGNOPSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Whether the pipeline does not lower `op`, and upstream cannot bufferize it.
static bool isForeign(Operation *op) {
  // Upstream bufferizes `ml_program.global_store` to a store of garbage.
  if (isa<ModuleOp>(op) ||
      isa_and_present<ml_program::MLProgramDialect>(op->getDialect()))
    return true;
  return !isa<bufferization::BufferizableOpInterface>(op) && !isCheck(op) &&
         !isa_and_present<affine::AffineDialect, arith::ArithDialect,
                          BuiltinDialect, bufferization::BufferizationDialect,
                          cf::ControlFlowDialect, func::FuncDialect,
                          linalg::LinalgDialect, LLVM::LLVMDialect,
                          math::MathDialect, memref::MemRefDialect,
                          scf::SCFDialect, tensor::TensorDialect,
                          vector::VectorDialect, qkernel::QKernelDialect>(
             op->getDialect());
}

static bool involvesTensors(Operation *op) {
  return anyOpIn(op, [](Operation *nested) {
    return llvm::any_of(nested->getOperandTypes(), llvm::IsaPred<TensorType>) ||
           llvm::any_of(nested->getResultTypes(), llvm::IsaPred<TensorType>);
  });
}

/// Whether a call can stand in for an op with a result of `type`, given that
/// deallocation takes the caller to own every buffer that a call returns.
static bool canBeReturned(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return MemRefType::isValidElementType(tensor.getElementType());
  return !isa<TensorType, BaseMemRefType>(type);
}

static bool mustHide(Operation *op) {
  if (!isForeign(op))
    return false;
  if (isa<ModuleOp>(op->getParentOp()))
    return op->getNumOperands() == 0 && op->use_empty() &&
           (involvesTensors(op) || !op->isRegistered() ||
            isa<ModuleOp, ml_program::GlobalOp>(op));
  if (!op->getNextNode() && op->mightHaveTrait<OpTrait::IsTerminator>())
    return false;
  // Symbol users are hidden too, since the symbol's definition may be hidden.
  return llvm::all_of(op->getResultTypes(), canBeReturned) &&
         (involvesTensors(op) || isa<SymbolUserOpInterface>(op) ||
          !getEffectsRecursively(op) ||
          (op->getNumRegions() != 0 && !isa<RegionBranchOpInterface>(op)));
}

/// Refuses what can be neither hidden nor compiled.
static LogicalResult checkCanBeCarried(Operation *op) {
  auto takesTensors = [](Block *block) {
    return llvm::any_of(block->getArgumentTypes(), llvm::IsaPred<TensorType>);
  };
  if (isForeign(op) && llvm::any_of(op->getSuccessors(), takesTensors))
    return op->emitOpError()
           << "passes a tensor to a block, and cannot follow it to a buffer; "
              "expected a branch of the cf dialect";
  if (isa<ModuleOp>(op) && involvesTensors(op))
    return op->emitOpError()
           << "is nested and holds tensors, but a pipeline compiles only the "
              "module that it runs on; nest the pipeline too";
  return success();
}

/// Whether the nested passes would change nothing in `function`, except to add
/// a status.
static bool needsNoSteps(func::FuncOp function) {
  FunctionType type = function.getFunctionType();
  return !function.isExternal() &&
         llvm::none_of(type.getInputs(), llvm::IsaPred<TensorType>) &&
         !involvesTensors(function) && !anyOpIn(function, isCheck) &&
         !anyOpIn(function, llvm::IsaPred<func::CallOp>);
}

/// The functions that are referenced from places that cannot handle an added
/// status.
static SetVector<func::FuncOp> findHostFunctions(ModuleOp module,
                                                 const SymbolTable &symbols) {
  SetVector<func::FuncOp> found;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<ModuleOp>(op))
      return WalkResult::skip();
    bool isHosts = isForeign(op);
    if (isHosts || isa<func::ConstantOp>(op))
      op->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
        auto function = symbols.lookup<func::FuncOp>(name.getAttr());
        if (function && (isHosts || function.isPrivate()) &&
            needsNoSteps(function))
          found.insert(function);
      });
    return WalkResult::advance();
  });
  return found;
}

namespace {
/// Ops that are temporarily taken out of their module, each replaced by a
/// function declaration.
class HiddenOps {
public:
  explicit HiddenOps(ModuleOp module) : module(module) {}

  LogicalResult hideAll();
  void restoreAll();

private:
  void hide(Operation *op, SymbolTable &symbols);
  void restore(func::CallOp call, Block &hidden);

  ModuleOp module;
  /// For each declaration's name, a block that holds the op. The block's
  /// arguments are the values that the op uses.
  DenseMap<StringAttr, std::unique_ptr<Block>> blocks;
  /// The declarations whose op was directly in the module, not in a function.
  DenseSet<StringAttr> topLevel;
  /// The host's functions, each with a declaration of the same name.
  SmallVector<OwningOpRef<func::FuncOp>> functions;
};
} // namespace

void HiddenOps::hide(Operation *op, SymbolTable &symbols) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<Value> used = getValuesUsedBy(op).takeVector();
  auto declaration = func::FuncOp::create(
      op->getLoc(), kForeignAttrName,
      b.getFunctionType(ValueRange(used).getTypes(), op->getResultTypes()));
  declaration.setPrivate();
  declaration->setAttr(kForeignAttrName, b.getUnitAttr());
  auto block = std::make_unique<Block>();
  for (auto [index, value] : llvm::enumerate(used)) {
    value.replaceUsesWithIf(
        block->addArgument(value.getType(), value.getLoc()),
        [&](OpOperand &use) { return op->isAncestor(use.getOwner()); });
    if (isa<TensorType>(value.getType()))
      declaration.setArgAttr(index, "bufferization.access",
                             b.getStringAttr("read"));
  }
  StringAttr name = symbols.insert(
      declaration, module.getBody()->findAncestorOpInBlock(*op)->getIterator());
  if (op->getParentOp() == module)
    topLevel.insert(name);
  else
    op->replaceAllUsesWith(func::CallOp::create(b, declaration, used));
  op->moveBefore(block.get(), block->end());
  blocks[name] = std::move(block);
}

LogicalResult HiddenOps::hideAll() {
  if (module.getBody()
          ->walk(
              [](Operation *op) { return WalkResult(checkCanBeCarried(op)); })
          .wasInterrupted())
    return failure();
  for (func::FuncOp function : findHostFunctions(module, SymbolTable(module))) {
    OpBuilder b(function);
    func::FuncOp::create(b, function.getLoc(), function.getName(),
                         function.getFunctionType())
        .setPrivate();
    function->remove();
    functions.emplace_back(function);
  }

  SmallVector<Operation *> found;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool hides = mustHide(op);
    if (hides)
      found.push_back(op);
    return hides || (op->getParentOp() == module && !isa<func::FuncOp>(op))
               ? WalkResult::skip()
               : WalkResult::advance();
  });
  SymbolTable symbols(module);
  for (Operation *op : found) {
    if (isa<ModuleOp>(op))
      continue;
    WalkResult calls = op->walk([&](func::CallOp call) -> WalkResult {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (!callee || callee.isExternal())
        return WalkResult::advance();
      return call.emitOpError()
             << "is inside '" << op->getName() << "', where it cannot follow @"
             << callee.getName() << " to buffers; inline it";
    });
    if (calls.wasInterrupted())
      return failure();
  }
  for (Operation *op : found)
    hide(op, symbols);
  return success();
}

void HiddenOps::restore(func::CallOp call, Block &hidden) {
  ImplicitLocOpBuilder b(call.getLoc(), call);
  IRMapping mapping;
  for (auto [argument, given] :
       llvm::zip_equal(hidden.getArguments(), call.getOperands()))
    mapping.map(argument, given.getType() == argument.getType()
                              ? given
                              : bufferization::ToTensorOp::create(
                                    b, argument.getType(), given,
                                    /*restrict=*/true)
                                    .getResult());
  SmallVector<Value> results = b.clone(hidden.front(), mapping)->getResults();
  for (auto [result, type] : llvm::zip_equal(results, call.getResultTypes())) {
    if (result.getType() == type)
      continue;
    Value buffer = memref::AllocOp::create(
        b, cast<MemRefType>(type),
        tensor::createDynamicDimValues(b, b.getLoc(), result));
    bufferization::MaterializeInDestinationOp::create(
        b, /*result=*/Type(), result, buffer, /*restrict=*/true,
        /*writable=*/true);
    result = buffer;
  }
  call.replaceAllUsesWith(results);
  call.erase();
}

void HiddenOps::restoreAll() {
  module.walk([&](func::CallOp call) {
    if (auto found = blocks.find(call.getCalleeAttr().getAttr());
        found != blocks.end())
      restore(call, *found->second);
  });
  module.walk<WalkOrder::PreOrder>([&](func::FuncOp declaration) {
    if (auto found = blocks.find(declaration.getNameAttr());
        found != blocks.end()) {
      if (topLevel.contains(found->first))
        found->second->front().moveBefore(declaration);
      declaration.erase();
    }
    return WalkResult::skip();
  });
  for (OwningOpRef<func::FuncOp> &function : functions) {
    Operation *declaration = module.lookupSymbol(function->getNameAttr());
    OpBuilder(declaration).insert(function.release());
    declaration->erase();
  }
}

namespace {
struct AroundForeignOpsPass
    : qops::impl::AroundForeignOpsPassBase<AroundForeignOpsPass> {
  using Base::Base;

  explicit AroundForeignOpsPass(function_ref<void(OpPassManager &)> addSteps) {
    addSteps(steps);
    llvm::raw_string_ostream os(pipeline.getValue());
    llvm::interleave(
        steps, os, [&](Pass &step) { step.printAsTextualPipeline(os); }, ",");
  }

  LogicalResult
  initializeOptions(StringRef options,
                    function_ref<LogicalResult(const Twine &)> fail) override {
    if (failed(Base::initializeOptions(options, fail)))
      return failure();
    std::string problem;
    llvm::raw_string_ostream os(problem);
    return succeeded(parsePassPipeline(pipeline, steps, os)) ? success()
                                                             : fail(problem);
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    steps.getDependentDialects(registry);
  }

  void runOnOperation() override {
    HiddenOps hidden(getOperation());
    if (failed(hidden.hideAll()) || failed(runPipeline(steps, getOperation())))
      return signalPassFailure();
    hidden.restoreAll();
  }

  OpPassManager steps{ModuleOp::getOperationName()};
};
} // namespace

std::unique_ptr<Pass>
qops::createAroundForeignOpsPass(function_ref<void(OpPassManager &)> addSteps) {
  return std::make_unique<AroundForeignOpsPass>(addSteps);
}
