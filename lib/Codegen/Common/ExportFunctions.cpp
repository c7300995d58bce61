//===- ExportFunctions.cpp - Linkage and C wrappers of functions ----------===//

#include "Codegen/PassDialects.h"
#include "qops/Dialect/IR/AttributeNames.h"

namespace mlir::qops {
#define GEN_PASS_DEF_EXPORTFUNCTIONSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// `attributes` without the names that we and TOSA's tools give tensors.
static SmallVector<NamedAttribute>
dropNames(ArrayRef<NamedAttribute> attributes) {
  return llvm::filter_to_vector(attributes, [](NamedAttribute attribute) {
    Dialect *dialect = attribute.getNameDialect();
    return attribute.getName() != kNameAttrName &&
           !(dialect && dialect->getNamespace() == "tosa");
  });
}

namespace {
struct ExportFunctionsPass
    : qops::impl::ExportFunctionsPassBase<ExportFunctionsPass> {
  void runOnOperation() override {
    // Public functions get a C wrapper; the others become internal, so that
    // LLVM can inline them.
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      // The translation to LLVM would warn that it does not know them.
      for (unsigned index : llvm::seq(function.getNumArguments()))
        function.setArgAttrs(
            index,
            dropNames(function_interface_impl::getArgAttrs(function, index)));
      for (unsigned index : llvm::seq(function.getNumResults()))
        function.setResultAttrs(
            index, dropNames(function_interface_impl::getResultAttrs(function,
                                                                     index)));
      if (function.isPublic())
        function->setAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName(),
                          UnitAttr::get(&getContext()));
      else if (!function.isExternal())
        function->setAttr(
            "llvm.linkage",
            LLVM::LinkageAttr::get(&getContext(), LLVM::Linkage::Internal));
    }
  }
};
} // namespace
