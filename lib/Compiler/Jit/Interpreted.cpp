//===- Interpreted.cpp - The `reference` target ---------------------------===//

#include "Backends.h"
#include "qops/Reference/Interpreter.h"
#include "qops/Runtime/FloatEnvironment.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Error;
using llvm::Expected;

/// The interpreter prepares by copying, so only the types have to agree.
static std::string getKey(const Signature &signature) {
  std::string key;
  for (const ArraySpec &spec : signature.inputs)
    if (spec.isConstant)
      key += spec.str();
  return key;
}

namespace {
class Interpreted : public Executable {
public:
  Interpreted(SourceModule module, const Signature &signature)
      : Executable(signature, getKey(signature)), source(std::move(module)),
        function(source.get().lookupSymbol<func::FuncOp>(getSignature().name)) {
    // This starts no thread. It lets concurrent calls create types.
    source.get().getContext()->enableMultithreading();
  }

  Error save(StringRef) const override {
    return llvm::createStringError(
        "the target 'reference' has no compiled code to save; save the module");
  }

private:
  Error pack(ArrayRef<ArrayView> constants, SmallVectorImpl<OwnedArray> &arrays,
             const Placement &) const override {
    for (const ArrayView &constant : constants) {
      Expected<OwnedArray> copy = OwnedArray::copyOf(constant);
      if (!copy)
        return copy.takeError();
      arrays.push_back(std::move(*copy));
    }
    return Error::success();
  }

  Error invoke(ArrayRef<ArrayView> inputs, SmallVectorImpl<OwnedArray> &outputs,
               const Placement &) const override {
    runtime::DefaultFloatEnvironment environment;
    SmallVector<Tensor> arguments;
    ArrayRef<ArraySpec> specs = getSignature().inputs;
    const ArrayView *constant = inputs.begin();
    const ArrayView *varying =
        constant + llvm::count_if(specs, std::mem_fn(&ArraySpec::isConstant));
    for (const ArraySpec &spec : specs)
      arguments.push_back((spec.isConstant ? constant++ : varying++)
                              ->asTensor(function->getContext()));
    Expected<SmallVector<Tensor>> results = interpret(function, arguments);
    if (!results)
      return results.takeError();
    for (auto [result, spec] :
         llvm::zip_equal(*results, getSignature().outputs)) {
      Expected<OwnedArray> output = OwnedArray::copyOf(
          {spec.dtype, result.getShape(), result.getBytes().data()});
      if (!output)
        return output.takeError();
      outputs.push_back(std::move(*output));
    }
    return Error::success();
  }

  SourceModule source;
  func::FuncOp function;
};
} // namespace

std::unique_ptr<Executable>
qops::createInterpreted(SourceModule source, const Signature &signature) {
  return std::make_unique<Interpreted>(std::move(source), signature);
}
