//===- FindCaches.cpp - Recognizing and marking caches --------------------===//
//
//   @f(%past, ...) {                       @f(%past {qops.cache}, ...) {
//     %present = append %past, %new   =>     ...
//     return %present
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Dialect/Transforms/Caches.h"
#include "qops/Dialect/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_FINDCACHESPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Whether `op` gives the bytes of its operand under another type.
static bool isCast(Operation *op) {
  return isa_and_present<tensor::CastOp, quant::StorageCastOp>(op);
}

static Value skipCasts(Value value) {
  while (isCast(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// How many ops read the elements of `value`, or of a cast of it.
static size_t countReaders(Value value) {
  size_t count = 0;
  for (Operation *user : value.getUsers())
    count += isCast(user) ? countReaders(user->getResult(0))
                          : !isa<tensor::DimOp>(user);
  return count;
}

/// Whether a tensor of `type` is one array, whose elements a memref can hold.
static bool isOneArray(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding())
    return false;
  Type element = tensor.getElementType();
  if (std::optional<Quantization> q = Quantization::of(element))
    return q->isStatic() && !q->axis;
  return element.isSignlessIntOrFloat() && element.getIntOrFloatBitWidth() >= 8;
}

/// The axis along which `op` adds its second operand to its first, as they are.
static std::optional<int64_t> getAppendedAxis(Operation *op) {
  if (auto append = dyn_cast_if_present<AppendOp>(op))
    return append.getAxis();
  if (!isa_and_present<ConcatOp, tensor::ConcatOp>(op) ||
      op->getNumOperands() != 2)
    return std::nullopt;
  Type result = op->getResult(0).getType();
  if (!isOneArray(result) ||
      llvm::any_of(op->getOperandTypes(), [&](Type type) {
        return getElementTypeOrSelf(type) != getElementTypeOrSelf(result);
      }))
    return std::nullopt;
  auto concat = dyn_cast<ConcatOp>(op);
  return concat ? concat.getAxis() : cast<tensor::ConcatOp>(op).getDim();
}

/// For each argument, the ways in which it is returned with rows appended.
static SmallVector<SmallVector<Cache, 1>> findAppends(func::FuncOp function) {
  SmallVector<SmallVector<Cache, 1>> found(function.getNumArguments());
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return found;
  for (OpOperand &result : function.front().back().getOpOperands()) {
    Operation *op = skipCasts(result.get()).getDefiningOp();
    std::optional<int64_t> axis = getAppendedAxis(op);
    if (!axis || !isOneArray(result.get().getType()))
      continue;
    auto past = dyn_cast<BlockArgument>(skipCasts(op->getOperand(0)));
    if (past && isOneArray(past.getType()))
      found[past.getArgNumber()].push_back(
          {past.getArgNumber(), result.getOperandNumber(), *axis, op});
  }
  return found;
}

/// Why the argument with these `appends` is no cache; empty if it is one.
static StringRef findObstacle(func::FuncOp function, ArrayRef<Cache> appends) {
  if (appends.empty())
    return "no result is that argument with rows appended, by qops.append or "
           "a concat of two tensors";
  if (appends.size() > 1)
    return "several results append to it";
  const Cache &cache = appends.front();
  if (function.getArgAttr(cache.argument, kConstantAttrName))
    return "it is also constant";
  auto append = dyn_cast<AppendOp>(cache.append);
  if (append && append.getStarts() &&
      countReaders(function.getArgument(cache.argument)) > 1)
    return "another op reads the rows that qops.append may overwrite";
  return {};
}

static bool isOnlyCalledFromOutside(func::FuncOp function) {
  return function.isPublic() &&
         SymbolTable::symbolKnownUseEmpty(function, function->getParentOp());
}

static bool isMarked(func::FuncOp function, unsigned argument) {
  return function.getArgAttr(argument, kCacheAttrName) != nullptr;
}

FailureOr<SmallVector<Cache>> qops::getMarkedCaches(func::FuncOp function) {
  SmallVector<Cache> caches;
  for (auto [index, appends] : llvm::enumerate(findAppends(function))) {
    if (!isMarked(function, index))
      continue;
    StringRef obstacle = findObstacle(function, appends);
    if (caches.empty() && !isOnlyCalledFromOutside(function))
      obstacle = "the function is private, or the module calls it";
    if (!obstacle.empty())
      return function.emitOpError() << "argument " << index << " has "
                                    << kCacheAttrName << ", but " << obstacle;
    caches.push_back(appends.front());
  }
  return caches;
}

SmallVector<Cache> qops::findUnmarkedCaches(func::FuncOp function) {
  // Any other concat is left alone, since a cache changes what callers get.
  bool attends = !function.getBody().getOps<AttentionOp>().empty();
  SmallVector<Cache> caches;
  for (auto [index, appends] : llvm::enumerate(findAppends(function))) {
    if (isMarked(function, index) || !findObstacle(function, appends).empty())
      continue;
    const Cache &cache = appends.front();
    if ((attends || isa<AppendOp>(cache.append)) &&
        cast<ShapedType>(function.getArgumentTypes()[index])
            .isDynamicDim(cache.axis))
      caches.push_back(cache);
  }
  if (!caches.empty() && !isOnlyCalledFromOutside(function))
    caches.clear();
  return caches;
}

void qops::unmarkCaches(func::FuncOp function) {
  for (unsigned index : llvm::seq(function.getNumArguments()))
    function.removeArgAttr(index, kCacheAttrName);
}

namespace {
struct FindCachesPass : qops::impl::FindCachesPassBase<FindCachesPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (const Cache &cache : findUnmarkedCaches(function))
        function.setArgAttr(cache.argument, kCacheAttrName,
                            UnitAttr::get(&getContext()));
  }
};
} // namespace
