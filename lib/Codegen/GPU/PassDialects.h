//===- PassDialects.h - What the generated pass classes need ----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_PASSDIALECTS_H
#define QOPS_LIB_CODEGEN_GPU_PASSDIALECTS_H

#include "Codegen/PassDialects.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "qops/Codegen/GPU/Passes.h"

#endif // QOPS_LIB_CODEGEN_GPU_PASSDIALECTS_H
