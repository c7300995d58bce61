//===- CInterface.h - How a C program sees a function -----------*- C++ -*-===//
//
// In the library `net`, `@f(%x: tensor<?x8xf32>, %w {qops.constant})` becomes
//
//   net_f_prepare(in_w, &prepared, stream)
//   net_f_shapes(prepared, in_x, in_x_dim0, out0_shape, stream)
//   net_f(prepared, in_x, in_x_dim0, out0, stream)
//   net_f_release(prepared)
//
// On a CPU there is no stream. `net_f` ends with a workspace, whose size
// `net_f_workspace_size` tells, and the threads.
//
// One list of parameters gives both the declaration and the definition.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_AOT_CINTERFACE_H
#define QOPS_LIB_COMPILER_AOT_CINTERFACE_H

#include "qops/Compiler/Signature.h"
#include "qops/Compiler/SourceModule.h"

namespace mlir::qops {

struct CFunction {
  enum class Kind { Prepare, Shapes, WorkspaceSize, Run, Release, Target };
  struct Parameter {
    /// Such as `const float *in_x`.
    std::string declaration;
    /// The type of a scalar passed by value; none for a pointer.
    std::optional<DType> value;
  };

  Kind kind;
  std::string symbol;
  SmallVector<Parameter> parameters;
};

struct CInterface {
  /// An input or output.
  struct Part {
    std::string getSizeName(size_t dim) const {
      return static_cast<int64_t>(dim) == cacheAxis
                 ? name + "_capacity"
                 : name + "_dim" + std::to_string(dim);
    }

    std::string name;
    /// What the header says of it besides its shape, such as its quantization.
    /// It may be empty.
    std::string meaning;
    int64_t cacheAxis = -1;
  };

  enum class Device { Cpu, Cuda };

  /// The interfaces of the public functions; there must be at least one.
  /// Parameters take their names from locations, or else from `text`, which
  /// `source` was parsed from.
  static llvm::Expected<std::vector<CInterface>>
  of(SourceModule &source, StringRef library, StringRef text, Device device);

  bool takesPrepared() const;
  std::string getPreparedType() const { return symbol + "_prepared"; }
  SmallVector<CFunction> getFunctions() const;

  /// With a buffer and a length for each cache.
  Signature signature;
  std::string symbol;
  SmallVector<Part> inputs, outputs;
  Device device = Device::Cpu;
  /// Whether finding the shapes of the results takes a run of the function.
  bool dependsOnData = false;
};

/// What the names that `library` exports start with.
std::string getSymbolPrefix(StringRef library);

/// The name of the function that returns a CPU library's target.
std::string getTargetSymbol(StringRef library);

/// These fail if two functions would declare the same name.
llvm::Expected<std::string> writeCudaHeader(StringRef library, StringRef chip,
                                            ArrayRef<CInterface> interfaces);
llvm::Expected<std::string> writeCpuHeader(StringRef library, StringRef targets,
                                           ArrayRef<CInterface> interfaces);

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_AOT_CINTERFACE_H
