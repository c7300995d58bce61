//===- Passes.td - The passes for CPUs ---------------------*- tablegen -*-===//

#ifndef QOPS_CODEGEN_CPU_PASSES_TD
#define QOPS_CODEGEN_CPU_PASSES_TD

include "qops/Codegen/PassBase.td"

defvar Qops_TargetOption = Option<"target", "target", "std::string",
    [{"host"}], "The CPU to generate code for">;

def CpuSelectSchedulesPass : Qops_CodegenPass<"qops-cpu-select-schedules"> {
  let summary = "Give each contraction its cheapest schedule on a CPU";
  let description = [{
    Ranks the schedules of every family of kernels by a model of the target, and follows
    [`qops.cpu_schedule`](#choosing-a-schedule), which it then removes. A contraction that
    has a schedule keeps it, and that must be for this target. One that no kernel suits gets none.
  }];
  let options = [
    Qops_TargetOption,
    Option<"remarks", "remarks", "bool", "false", "Print each schedule">,
    Option<"liftWeights", "lift-weights", "bool", "false",
           "Choose for a library, which packs large weights when it is loaded">
  ];
}

// On the module, so that packed weights get the same names on every run.
def CpuPackOperandsPass : Qops_CodegenPass<"qops-cpu-pack-operands", "ModuleOp"> {
  let summary = "Lay each contraction's operands out for its CPU kernel";
  let description = [{
    Replaces each `qkernel.contract` by a `qkernel.packed_contract`. Constant weights are packed
    now. Other weights, and an input that the instruction needs in another range or width, get
    ordinary ops on tensors, which fuse with their producers or move to a prepare function. Zero
    points become terms of `initial`. A contraction without a schedule goes back to linalg.
  }];
  let options = [Qops_ReleaseWeightsOption];
}

def CpuEmitKernelsPass : Qops_CodegenPass<"qops-cpu-emit-kernels", "ModuleOp"> {
  let summary = "Turn each packed contraction into vector loops";
  let description = [{
    Runs after `--qops-bufferize`, and takes no decision of its own. Each kernel is an `scf.forall`
    over its tasks, with a `vector.contract` for each instruction, or `amx` ops. A
    `qkernel.group_weights` becomes a call of the runtime.
  }];
}

def BoundRoundingsPass : Qops_CodegenPass<"qops-cpu-bound-roundings"> {
  let summary = "Mark the values that are known to fit 32 bits when rounded";
}

def FuseBandsPass : Qops_CodegenPass<"qops-cpu-fuse-bands"> {
  let summary = "Take a few rows at a time through several layers";
  let description = [{
    Runs after `--qops-bufferize`. It joins direct and depthwise kernels, pools and elementwise ops
    on images of static size, where an image between two of them would not stay in the L2 cache.
    The result is one loop of tasks, each of which keeps its rows of those images on the stack.
  }];
}

def OverwriteResidualsPass : Qops_CodegenPass<"qops-cpu-overwrite-residuals"> {
  let summary = "Write a layer's result over the residual that it adds";
  let description = [{
    Runs after `--qops-bufferize`. If nothing reads a residual after the direct kernel that adds
    it, its buffer takes the result. A chain of such layers then keeps one tensor in the cache, not two.
  }];
}

def PrefetchWeightsPass : Qops_CodegenPass<"qops-cpu-prefetch-weights"> {
  let summary = "Let layers with time to spare fetch the weights of later ones";
  let description = [{
    Runs after `--qops-bufferize`. If a function's weights are too many for the last cache, a layer
    that uses each weight only a few times would wait for memory. So the direct kernels before it,
    which leave memory idle, each get a part of its weights to `prefetch`. A layer that would wait
    only in its first task gets one such helper.
  }];
  let options = [
    Option<"cachedBytes", "cached-bytes", "int64_t", "16777216",
           "Leave a function with no more weights than this">
  ];
}

def TimeStepsPass : Qops_CodegenPass<"qops-cpu-time-steps", "ModuleOp"> {
  let summary = "Time each op on buffers, and count its bytes";
}

def ShareKernelsPass : Qops_CodegenPass<"qops-cpu-share-kernels", "ModuleOp"> {
  let summary = "Make one function of equal ops on buffers";
  let description = [{
    Runs before ops become loops, so that each distinct one is compiled once. Ops are equal if they
    differ only in their buffers, in their `?` sizes, and in the `f32` constants that they multiply
    or divide by. Those become the arguments of a `qops.shared` function. Each other kernel of
    static sizes then gets a function too, so that threads can compile them side by side.
  }];
  let options = [
    Option<"leastRepeats", "least-repeats", "unsigned", "4",
           "Leave a module in which fewer ops equal an earlier one">
  ];
}

def HoistScratchPass : Qops_CodegenPass<"qops-cpu-hoist-scratch", "ModuleOp"> {
  let summary = "Move the allocations of shared kernels to their callers";
}

def VectorizePass : Qops_CodegenPass<"qops-cpu-vectorize"> {
  let summary = "Turn linalg ops on buffers into vector loops";
  let options = [Qops_TargetOption];
}

def UnpackRowsPass : Qops_CodegenPass<"qops-cpu-unpack-rows"> {
  let summary = "Sum 4-bit and 2-bit rows without unpacking each row";
}

def PrefetchRowsPass : Qops_CodegenPass<"qops-cpu-prefetch-rows"> {
  let summary = "Prefetch the rows of a table that a loop will soon read";
  let options = [Qops_TargetOption];
}

def SelectInstructionsPass : Qops_CodegenPass<"qops-cpu-select-instructions"> {
  let summary = "Replace dot products and roundings by the target's instructions";
  let options = [
    Qops_TargetOption,
    Option<"emulate", "emulate", "bool", "false",
           "Spell the dot-product instructions in portable arithmetic">
  ];
}

def OutlineKernelsPass : Qops_CodegenPass<"qops-cpu-outline-kernels", "ModuleOp"> {
  let summary = "Make a function of each parallel loop";
}

def LaunchKernelsPass : Qops_CodegenPass<"qops-cpu-launch-kernels", "ModuleOp"> {
  let summary = "Call the outlined kernels through the thread pool";
}

#endif // QOPS_CODEGEN_CPU_PASSES_TD
