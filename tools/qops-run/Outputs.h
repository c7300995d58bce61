//===- Outputs.h - Printing and saving output arrays ------------*- C++ -*-===//

#ifndef QOPS_TOOLS_QOPS_RUN_OUTPUTS_H
#define QOPS_TOOLS_QOPS_RUN_OUTPUTS_H

#include "qops/Compiler/Executable.h"
#include "llvm/ADT/APSInt.h"

#include <variant>

namespace mlir::qops {

/// The element at a row-major `index`: one or the other, by the array's dtype.
using Element = std::variant<llvm::APSInt, APFloat>;
Element getElement(ArrayView array, int64_t index);

/// A float takes the fewest digits that tell it from its neighbours.
std::string toString(const Element &element);

/// Prints each array's type, then its elements, one innermost row to a line:
///
///   output 0: uint8[2, 3]
///   [[1, 2, 3],
///    [4, 5, 6]]
///
/// `asRows` starts each row with its index instead, and has no `[[`, which
/// FileCheck would take for a variable:
///
///   output 0: uint8[2, 3]
///   [0, :] 1 2 3
///   [1, :] 4 5 6
///
/// Otherwise, `briefly` leaves out the elements of an array that would fill the
/// screen.
void printOutputs(raw_ostream &os, ArrayRef<OwnedArray> outputs, bool asRows,
                  bool briefly);

/// Refuses `paths` that promise another format than .npy, or that would replace
/// each other or one of the files `inputs`.
llvm::Error checkOutputPaths(ArrayRef<std::string> paths,
                             ArrayRef<std::string> inputs);

/// The path of an output that is not to be written.
constexpr StringLiteral kDiscarded = "/dev/null";

/// Writes one .npy file for each output: all of them, or none.
llvm::Error writeOutputs(ArrayRef<std::string> paths,
                         ArrayRef<OwnedArray> outputs, MLIRContext *context);

} // namespace mlir::qops

#endif // QOPS_TOOLS_QOPS_RUN_OUTPUTS_H
