//===- FlattenArguments.cpp - What a kernel is passed ---------------------===//
//
// Upstream passes a memref's whole descriptor. Here a kernel gets an aligned
// pointer and only the offset, sizes and strides that are dynamic, and computes
// the strides of a dense buffer itself. That keeps the parameters few, and
// shows LLVM what is aligned.
//
//===----------------------------------------------------------------------===//

#include "Descriptors.h"
#include "Launches.h"
#include "PassDialects.h"
#include "TensorMaps.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUFLATTENARGUMENTSPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// A kernel's parameters are limited to 4 KiB, and each may take 8 bytes.
constexpr unsigned kMostArguments = 512;

/// Visits the numbers of `layout` that are passed, in order.
static void forEachPassed(MemRefType type, MemRefLayout &layout,
                          function_ref<void(Value &)> visit) {
  auto [strides, offset] = type.getStridesAndOffset();
  if (ShapedType::isDynamic(offset))
    visit(layout.offset);
  for (auto [size, value] : llvm::zip(type.getShape(), layout.sizes))
    if (ShapedType::isDynamic(size))
      visit(value);
  for (auto [stride, value] : llvm::zip(strides, layout.strides))
    if (ShapedType::isDynamic(stride) && !type.getLayout().isIdentity())
      visit(value);
}

/// Narrow integers are passed as `i32`, which host and device lay out alike.
static bool isNarrow(Type type) {
  return type.isInteger() && type.getIntOrFloatBitWidth() < 32;
}

static void flatten(gpu::GPUFuncOp kernel, const LLVMTypeConverter &converter) {
  Block &body = kernel.getBody().front();
  auto b = ScalarBuilder(kernel.getLoc(), &body, body.begin());
  unsigned count = body.getNumArguments();
  SmallVector<DictionaryAttr> attributes;
  auto addArgument = [&](Type type, const NamedAttrList &list = {}) -> Value {
    attributes.push_back(list.getDictionary(b.getContext()));
    return body.addArgument(type, b.getLoc());
  };
  for (unsigned index : llvm::seq(count)) {
    Value old = body.getArgument(index);
    auto type = dyn_cast<MemRefType>(old.getType());
    if (!type) {
      old.replaceAllUsesWith(
          isNarrow(old.getType())
              ? b.convert(addArgument(b.getI32Type()), old.getType())
              : addArgument(old.getType()));
      continue;
    }
    NamedAttrList list(kernel.getArgAttrDict(index));
    list.set(LLVM::LLVMDialect::getAlignAttrName(),
             b.getI64IntegerAttr(kAccessBytes));
    Value pointer = addArgument(b.getType<LLVM::LLVMPointerType>(), list);
    auto toValues = [&](ArrayRef<int64_t> numbers) {
      return llvm::map_to_vector(numbers,
                                 [&](int64_t n) { return b.index(n); });
    };
    auto [strides, offset] = type.getStridesAndOffset();
    MemRefLayout layout{b.index(offset), toValues(type.getShape()),
                        toValues(strides)};
    forEachPassed(type, layout,
                  [&](Value &value) { value = addArgument(b.getIndexType()); });
    if (type.getLayout().isIdentity())
      layout = MemRefLayout::getDense(b, layout.sizes);
    old.replaceAllUsesWith(makeMemRef(b, converter, type, pointer, layout));
  }
  body.eraseArguments(0, count);
  kernel.setFunctionType(b.getFunctionType(body.getArgumentTypes(), {}));
  kernel.setAllArgAttrs(attributes);
}

static void flatten(gpu::LaunchFuncOp launch,
                    const LLVMTypeConverter &converter) {
  ScalarBuilder b(launch.getLoc(), launch);
  SmallVector<Value> arguments;
  for (Value argument : launch.getKernelOperands()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type) {
      arguments.push_back(isNarrow(argument.getType())
                              ? b.convert(argument, b.getI32Type())
                              : argument);
      continue;
    }
    MemRefDescriptor descriptor = getDescriptor(b, converter, argument);
    arguments.push_back(descriptor.alignedPtr(b, b.getLoc()));
    MemRefLayout layout{descriptor.offset(b, b.getLoc()), {}, {}};
    for (unsigned dim : llvm::seq<unsigned>(type.getRank())) {
      layout.sizes.push_back(descriptor.size(b, b.getLoc(), dim));
      layout.strides.push_back(descriptor.stride(b, b.getLoc(), dim));
    }
    forEachPassed(type, layout,
                  [&](Value &value) { arguments.push_back(b.toIndex(value)); });
  }
  launch.getKernelOperandsMutable().assign(arguments);
}

namespace {
struct GpuFlattenArgumentsPass
    : qops::impl::GpuFlattenArgumentsPassBase<GpuFlattenArgumentsPass> {
  void runOnOperation() override {
    moveTensorMapsToHost(getOperation());
    LLVMTypeConverter converter(&getContext());
    getOperation().walk([&](gpu::GPUFuncOp kernel) {
      flatten(kernel, converter);
      if (kernel.getNumArguments() <= kMostArguments)
        return;
      emitError(kernel.getLoc())
          << "this op needs " << kernel.getNumArguments()
          << " buffers and sizes, and a GPU kernel takes at most "
          << kMostArguments;
      signalPassFailure();
    });
    getOperation().walk(
        [&](gpu::LaunchFuncOp launch) { flatten(launch, converter); });
  }
};
} // namespace
