//===- PassDialects.h - What the generated pass classes need ----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_PASSDIALECTS_H
#define QOPS_LIB_CODEGEN_PASSDIALECTS_H

#include "mlir/Dialect/AMX/AMXDialect.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Codegen/Passes.h"
#include "qops/Dialect/IR/StepAttributes.h"
#include "qops/Dialect/Kernel/Ops.h"

#endif // QOPS_LIB_CODEGEN_PASSDIALECTS_H
