//===- Nesting.h - Text that is nested too deeply ---------------*- C++ -*-===//
//
// MLIR recurses into each bracket, and into each alias as if it were written
// out. A location only serves messages, so a long chain of them loses its
// middle:
//
//   #l1   = loc(callsite(#l0 at #caller))
//   ...
//   #l101 = loc(callsite(#l100 at #caller))   =>   callsite(#l0 at #caller)
//
// Anything else that would overflow the stack is refused.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_FILES_NESTING_H
#define QOPS_LIB_FILES_NESTING_H

#include "llvm/Support/Error.h"

#include <optional>

namespace mlir::qops {

/// `text` with its long chains of locations cut short; none if it has none. An
/// error starts with `name`.
llvm::Expected<std::optional<std::string>> limitNesting(llvm::StringRef text,
                                                        llvm::StringRef name);

} // namespace mlir::qops

#endif // QOPS_LIB_FILES_NESTING_H
