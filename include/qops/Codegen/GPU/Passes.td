//===- Passes.td - The steps of the CUDA pipeline ----------*- tablegen -*-===//
//
// These have flags so that each step can be printed and tested. They are not a
// stable interface; the pipelines are.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_CODEGEN_GPU_PASSES_TD
#define QOPS_CODEGEN_GPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class Qops_GpuPass<string flag, string anchor = "ModuleOp">
    : Pass<"qops-gpu-" # flag, anchor> {
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect",
    "bufferization::BufferizationDialect", "gpu::GPUDialect",
    "linalg::LinalgDialect", "LLVM::LLVMDialect", "math::MathDialect",
    "memref::MemRefDialect", "nvgpu::NVGPUDialect", "NVVM::NVVMDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "vector::VectorDialect"
  ];
}

defvar Qops_ChipOption = Option<"chip", "chip", "std::string", [{"sm_80"}],
    "The GPU to generate code for">;
defvar Qops_Dp4aOption = Option<"dp4a", "dp4a", "bool", "false",
    "Run every quantized conv on NCHW4 and dp4a">;

def GpuChooseLayoutPass : Qops_GpuPass<"choose-layout"> {
  let summary = "Move convs to NHWC for the tensor cores, or to NCHW4 for dp4a";
  let options = [Qops_Dp4aOption];
}

def GpuTileGemmsPass : Qops_GpuPass<"tile-gemms"> {
  let summary = "Turn contractions into implicit GEMM kernels";
  let options = [Qops_ChipOption, Qops_Dp4aOption];
}

def GpuDistributePass : Qops_GpuPass<"distribute", "func::FuncOp"> {
  let summary = "Turn linalg ops and running sums on buffers into kernels";
}

def GpuPlaceScalarsPass : Qops_GpuPass<"place-scalars"> {
  let summary = "Move the scalar code that depends on device memory there";
}

def GpuOutlineKernelsPass : Qops_GpuPass<"outline-kernels"> {
  let summary = "Make a gpu.func of each kind of kernel";
  let options = [Qops_ChipOption];
}

def GpuAlignAccessesPass : Qops_GpuPass<"align-accesses", "gpu::GPUModuleOp"> {
  let summary = "State the alignment of each vector load and store";
}

def GpuAllocateOnDevicePass
    : Qops_GpuPass<"allocate-on-device", "func::FuncOp"> {
  let summary = "Turn the allocations that kernels use into gpu.alloc";
}

def GpuSelectInstructionsPass
    : Qops_GpuPass<"select-instructions", "gpu::GPUModuleOp"> {
  let summary = "Spell math and conversions in what the GPU has, exactly";
}

def GpuFlattenArgumentsPass : Qops_GpuPass<"flatten-arguments"> {
  let summary = "Pass each buffer to a kernel as a pointer and its `?` sizes";
}

def GpuCallRuntimePass : Qops_GpuPass<"call-runtime"> {
  let summary = "Turn the host's gpu ops into calls of the runtime";
}

#endif // QOPS_CODEGEN_GPU_PASSES_TD
