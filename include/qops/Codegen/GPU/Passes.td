//===- Passes.td - The passes for GPUs ---------------------*- tablegen -*-===//

#ifndef QOPS_CODEGEN_GPU_PASSES_TD
#define QOPS_CODEGEN_GPU_PASSES_TD

include "qops/Codegen/PassBase.td"

class Qops_GpuPass<string flag, string anchor = "ModuleOp">
    : Qops_CodegenPass<"qops-gpu-" # flag, anchor,
        ["gpu::GPUDialect", "nvgpu::NVGPUDialect", "NVVM::NVVMDialect"]>;

defvar Qops_ChipOption = Option<"chip", "chip", "std::string", [{"sm_80"}],
    "The GPU to generate code for">;
defvar Qops_Dp4aOption = Option<"dp4a", "dp4a", "bool", "false",
    "Run every quantized conv on NCHW4 and dp4a">;

def GpuChooseLayoutPass : Qops_GpuPass<"choose-layout"> {
  let summary = "Move convs to NHWC for the tensor cores, or to NCHW4 for dp4a";
  let options = [Qops_Dp4aOption];
}

def GpuSelectSchedulesPass : Qops_GpuPass<"select-schedules", "func::FuncOp"> {
  let summary = "Give each contraction its cheapest schedule on a GPU";
  let description = [{
    Ranks the schedules by a model of the chip, and follows [`qops.schedule`](#choosing-a-schedule),
    which it then removes. A contraction that has a schedule keeps it, and that must be for this
    chip. One that is no GEMM gets none. One with `?` rows also gets schedules for fewer rows, in
    `qkernel.few_rows`. The choices of a `tuning` file replace the model's.
  }];
  let options = [Qops_ChipOption, Qops_Dp4aOption,
    Option<"reorderSums", "reorder-sums", "bool", "false",
           "Allow float sums in any order, and so on the tensor cores">,
    Option<"tuning", "tuning", "std::string", "",
           "A file of the schedules that a GPU has chosen">];
}

def GpuPackOperandsPass : Qops_GpuPass<"pack-operands"> {
  let summary = "Lay each contraction's operands out for its GPU kernel";
  let description = [{
    As on a CPU, but padding becomes a `halo`, which is never copied.
  }];
  let options = [Qops_ReleaseWeightsOption];
}

def GpuInlineProducersPass : Qops_GpuPass<"inline-producers", "func::FuncOp"> {
  let summary = "Compute what is appended or padded in the op that copies it";
}

def GpuEmitKernelsPass : Qops_GpuPass<"emit-kernels"> {
  let summary = "Turn each packed contraction into a gpu.launch";
  let description = [{
    Runs after `--qops-bufferize`, and takes no decision of its own. The launch holds `nvgpu` ops
    for shared memory, and `nvvm` ops for the products.
  }];
}

def GpuDistributePass : Qops_GpuPass<"distribute", "func::FuncOp"> {
  let summary = "Turn linalg ops and running sums on buffers into kernels";
  let description = [{
    A chain of ops in which no row needs another, such as a norm and the quantization after it,
    becomes [one kernel](#few-launches).
  }];
}

def GpuPlaceScalarsPass : Qops_GpuPass<"place-scalars"> {
  let summary = "Move the scalar code that depends on device memory there";
}

def GpuMergeLaunchesPass : Qops_GpuPass<"merge-launches"> {
  let summary = "Join independent launches, and small ones to those before them";
  let description = [{
    Launches that do not depend on each other share a grid. A small one that depends on them runs in
    the block that finishes last. See [Few launches](#few-launches).
  }];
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
