//===- Interpreted.cpp - The `reference` target ---------------------------===//

#include "Backends.h"
#include "qops/Reference/Interpreter.h"
#include "qops/Runtime/FloatEnvironment.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Error;
using llvm::Expected;

namespace {
class Interpreted : public Executable {
public:
  Interpreted(SourceModule module, Signature signature)
      : Executable(std::move(signature)), source(std::move(module)),
        function(source.get().lookupSymbol<func::FuncOp>(getSignature().name)) {
    // This starts no thread. It lets concurrent calls create types.
    source.get().getContext()->enableMultithreading();
  }

private:
  Error invoke(ArrayRef<ArrayView> inputs,
               SmallVectorImpl<OwnedArray> &outputs) const override {
    runtime::DefaultFloatEnvironment environment;
    SmallVector<Tensor> arguments;
    for (const ArrayView &input : inputs)
      arguments.push_back(input.asTensor(function->getContext()));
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

std::unique_ptr<Executable> qops::createInterpreted(SourceModule source,
                                                    Signature signature) {
  return std::make_unique<Interpreted>(std::move(source), std::move(signature));
}
