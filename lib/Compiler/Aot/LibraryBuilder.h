//===- LibraryBuilder.h - A library's tables and exports --------*- C++ -*-===//
//
// An exported function only passes its parameters on to the library's runtime:
//
//   const char *net_f(const float *x, int64_t n, float *y, void *stream) {
//     QopsWord words[] = {x, n, y, stream};
//     return qopsLibraryRun(description, words);
//   }
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_AOT_LIBRARYBUILDER_H
#define QOPS_LIB_COMPILER_AOT_LIBRARYBUILDER_H

#include "CInterface.h"
#include "Compiler/Native/Entries.h"
#include "llvm/IR/IRBuilder.h"

namespace mlir::qops {

class LibraryBuilder {
public:
  using Constant = llvm::Constant;
  using Fields = SmallVector<Constant *, 4>;

  explicit LibraryBuilder(llvm::Module &ir)
      : ir(ir), builder(ir.getContext()) {}

  llvm::Module &getModule() const { return ir; }

  Constant *number(int64_t value) { return builder.getInt64(value); }
  Constant *null() { return Constant::getNullValue(builder.getPtrTy()); }
  llvm::GlobalVariable *place(Constant *value) {
    return new llvm::GlobalVariable(ir, value->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, value);
  }
  llvm::GlobalVariable *text(StringRef bytes) {
    return place(llvm::ConstantDataArray::getString(ir.getContext(), bytes));
  }
  /// Fields of eight bytes each: a `T`, or any number of them.
  template <typename T>
  Constant *record(ArrayRef<Constant *> fields) {
    assert(fields.size() * sizeof(int64_t) % sizeof(T) == 0);
    return llvm::ConstantStruct::getAnon(ir.getContext(), fields);
  }

  /// A pointer to the strings, and their number.
  Fields describeStrings(ArrayRef<std::string> strings);

  /// A pointer to the arrays of `entry`, and the numbers of its prepared
  /// inputs, its other inputs and its outputs.
  Fields describeArrays(const Entry &entry, const CInterface &interface,
                        bool isPrepare);

  void define(const CFunction &function, Constant *description);

  /// Defines `qopsLibraryModule`.
  void defineModule(Constant *description);

private:
  llvm::Module &ir;
  llvm::IRBuilder<> builder;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_AOT_LIBRARYBUILDER_H
