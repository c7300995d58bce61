//===- Passes.td - The graph passes ------------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_TRANSFORMS_PASSES_TD
#define QOPS_DIALECT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

// Such a pass takes `remarks` after its own options, and hands it to its
// `PassReport`, which also keeps the statistics.
class Qops_GraphPass<string flag, list<Option> ownOptions = []>
    : Pass<flag, "::mlir::ModuleOp"> {
  let options = ownOptions # [
    Option<"remarks", "remarks", "bool", "true",
           "Say in a remark why an op is left alone">
  ];
  let dependentDialects = ["::mlir::qops::QopsDialect"];
}

def FoldParamsPass : Qops_GraphPass<"qops-fold-params", [
    Option<"zeroPoints", "zero-points", "bool", "false",
           "Also move each input's zero point into the bias">]> {
  let summary = "Move constant parameters into types, and fold constants";
  let description = [{
    Does at compile time what needs no input, and keeps every bit and every
    public signature.

    - A `!qops.dynamic` type whose parameters are constant becomes
      `!quant.uniform`: through whole graphs, `scf` loops and branches, and
      private functions whose callers agree. The lowering then has its
      multipliers as constants. A public function's result is wrapped again at
      the end.
    - Ops on constants are evaluated by the reference interpreter,
      `dense_resource` ones too. So are `arith` and `tensor` ops, which may
      compute a parameter. A shared constant stays for its other users.
    - An op on 16-bit floats becomes its `f32` form between `arith.extf` and
      `arith.truncf`, as in the other graph passes.
    - A `dense_resource` of `i1`, `index` or an odd width becomes `dense`, which
      every target takes.
    - A relu joins the conv, FC or add before it. A requantize to the same
      parameters goes.
    - A float bias becomes an integer one where both give the same bits for
      every input, and a bias of zeros goes.
    - With `zero-points=true`, the input's zero point moves into the bias of an
      unpadded conv or an FC with constant weights. It is off by default because
      the casts that it leaves keep other passes from seeing through to the
      producer.
    - Ops whose results are unused are erased.

    ```mlir
    // qops-opt --qops-fold-params
    !x = tensor<1x2x!qops.dynamic<u8>>
    !w = tensor<1x2x!qops.dynamic<i8>>
    !y = tensor<1x1x!qops.dynamic<u8>>
    func.func @main(%input: tensor<1x2xf32>) -> tensor<1x1xf32> {
      %s = arith.constant dense<0.5> : tensor<f32>
      %z = arith.constant dense<128> : tensor<i32>
      %reals = arith.constant dense<[[254.0, -10.0]]> : tensor<1x2xf32>
      %b = arith.constant dense<3.0> : tensor<1xf32>
      %ws, %wz = qops.choose_params %reals storage = i8 symmetric
          : (tensor<1x2xf32>) -> (tensor<f32>, tensor<i32>)
      %w = qops.quantize %reals params(%ws, %wz) : (tensor<1x2xf32>, tensor<f32>, tensor<i32>) -> !w
      %x = qops.quantize %input params(%s, %z) : (tensor<1x2xf32>, tensor<f32>, tensor<i32>) -> !x
      %0 = qops.fully_connected %x, %w bias(%b) params(%s, %z)
          : (!x, !w, tensor<1xf32>, tensor<f32>, tensor<i32>) -> !y
      %1 = qops.relu %0 : (!y) -> !y
      %y = qops.dequantize %1 : (!y) -> tensor<1x1xf32>
      return %y : tensor<1x1xf32>
    }
    ```

    becomes

    ```mlir
    !q = !quant.uniform<u8:f32, 0.5:128>
    !w = !quant.uniform<i8:f32, 2.0>
    func.func @main(%input: tensor<1x2xf32>) -> tensor<1x1xf32> {
      %bytes = arith.constant dense<[[127, -5]]> : tensor<1x2xi8>
      %x = qops.quantize %input : (tensor<1x2xf32>) -> tensor<1x2x!q>
      %w = quant.scast %bytes : tensor<1x2xi8> to tensor<1x2x!w>
      %b = arith.constant dense<3> : tensor<1xi32>
      %0 = qops.fully_connected %x, %w bias(%b) activation = relu
          : (tensor<1x2x!q>, tensor<1x2x!w>, tensor<1xi32>) -> tensor<1x1x!q>
      %y = qops.dequantize %0 : (tensor<1x1x!q>) -> tensor<1x1xf32>
      return %y : tensor<1x1xf32>
    }
    ```

    These stay as they are, with a remark:

    | op | why |
    |---|---|
    | one that would fail, such as on a negative scale | it is an error only if it runs |
    | one whose result is over 16 KiB and larger than the constants that it comes from | dequantizing or broadcasting weights gains nothing; padding channels and row parameters are allowed |
    | a dequantized constant that a float op uses | `--qops-fuse-qdq` needs the integers |
    | a relu after an op that chooses its parameters | it would choose others |
    | a relu after an op with other users, or with an `i32` result | the op cannot take the activation |
  }];
}

def FreezePass : Qops_GraphPass<"qops-freeze", [
    Option<"entry", "entry", "std::string", [{"main"}],
           "The function whose inputs are bound">,
    ListOption<"bindings", "bind", "std::string",
               "Inputs and their values, such as 1=scale.npy,2=zero.npy">]> {
  let summary = "Bind inputs to constants from .npy files";
  let description = [{
    Binds inputs of a function to the values in `.npy` files, so that
    `--qops-fold-params` can absorb them. They leave its signature.

    Inputs are numbered from 0 as `qops-run` takes them, so a dynamic tensor is
    three: storage, scale and zero point. Any of the three can be bound alone.
    The inputs that are left keep their order.

    ```sh
    qops-opt --qops-freeze=bind=0=x.npy --qops-fold-params model.mlir
    ```

    A file of the wrong type or shape, or a function that has callers, is an
    error and changes nothing.
  }];
}

def ConvertLayoutPass : Qops_GraphPass<"qops-convert-layout", [
    Option<"to", "to", "::mlir::qops::Layout", "::mlir::qops::Layout::NHWC",
           "The layout to convert to", [{::llvm::cl::values(
      clEnumValN(::mlir::qops::Layout::NCHW, "nchw", "[N, C, H, W]"),
      clEnumValN(::mlir::qops::Layout::NHWC, "nhwc", "[N, H, W, C]"),
      clEnumValN(::mlir::qops::Layout::NCHW4, "nchw4", "[N, C / 4, H, W, 4]")
    )}]>]> {
  let summary = "Move every conv and pool to one layout";
  let description = [{
    Moves every conv and pool to one layout. Signatures, results and run-time
    errors stay the same.

    - Relu, add, concat, `quantize`, `dequantize`, `requantize` and
      `choose_params` work in any layout. They follow where that leaves fewer
      bytes to convert: the pass finds the minimum cut.
    - So do upstream's elementwise ops: `arith` and `math` on tensors,
      `quant.scast`, and `linalg` ops with no reduction or side effect. These
      may broadcast and look values up in tables, as hard swish, sigmoid and
      squeeze-and-excite do. A `tensor.dim` of an image needs no conversion.
    - Between NCHW and NHWC, so do `tensor.extract_slice`, `tensor.pad`, and a
      `linalg.generic` that uses its position or resamples an image.
    - Constant weights are rearranged at compile time. Other weights get ops
      that do so at run time.
    - Inverse conversions cancel, and so do transposes between NCHW and NHWC.
    - A conversion that keeps the elements in order, as after a global pool,
      becomes a reshape.
    - Arguments, results and values carried by `scf` keep their layout.

    ```mlir
    // qops-opt --qops-convert-layout=to=nhwc
    !q = !quant.uniform<i8:f32, 0.5>
    func.func @main(%x: tensor<1x2x8x8xf32>) -> tensor<1x1x8x7xf32> {
      %bytes = arith.constant dense<[[[[1, 2]], [[3, 4]]]]> : tensor<1x2x1x2xi8>
      %w = quant.scast %bytes : tensor<1x2x1x2xi8> to tensor<1x2x1x2x!q>
      %0 = qops.quantize %x : (tensor<1x2x8x8xf32>) -> tensor<1x2x8x8x!q>
      %1 = qops.conv2d %0, %w : (tensor<1x2x8x8x!q>, tensor<1x2x1x2x!q>) -> tensor<1x1x8x7x!q>
      %2 = qops.relu %1 : (tensor<1x1x8x7x!q>) -> tensor<1x1x8x7x!q>
      %y = qops.dequantize %2 : (tensor<1x1x8x7x!q>) -> tensor<1x1x8x7xf32>
      return %y : tensor<1x1x8x7xf32>
    }
    ```

    The input is converted as bytes, after `quantize`. With one channel, the
    result needs only a reshape:

    ```mlir
    !q = !quant.uniform<i8:f32, 0.5>
    func.func @main(%x: tensor<1x2x8x8xf32>) -> tensor<1x1x8x7xf32> {
      %0 = qops.quantize %x : (tensor<1x2x8x8xf32>) -> tensor<1x2x8x8x!q>
      %1 = qops.convert_layout %0 from nchw to nhwc : (tensor<1x2x8x8x!q>) -> tensor<1x8x8x2x!q>
      %bytes = arith.constant dense<[[[[1, 3], [2, 4]]]]> : tensor<1x1x2x2xi8>
      %w = quant.scast %bytes : tensor<1x1x2x2xi8> to tensor<1x1x2x2x!q>
      %2 = qops.conv2d %1, %w layout = nhwc
          : (tensor<1x8x8x2x!q>, tensor<1x1x2x2x!q>) -> tensor<1x8x7x1x!q>
      %3 = qops.relu %2 : (tensor<1x8x7x1x!q>) -> tensor<1x8x7x1x!q>
      %4 = qops.reshape %3 : (tensor<1x8x7x1x!q>) -> tensor<1x1x8x7x!q>
      %y = qops.dequantize %4 : (tensor<1x1x8x7x!q>) -> tensor<1x1x8x7xf32>
      return %y : tensor<1x1x8x7xf32>
    }
    ```

    Every conv and pool has an `nchw` and an `nhwc` form. For `nchw4`, channels
    are padded with real zero to a multiple of 4, and groups that do not fill
    whole blocks are merged with their neighbours. These ops stay as they are,
    with a remark:

    | op | why it has no `nchw4` form |
    |---|---|
    | any with `?` channels | padding would hide a wrong count |
    | any with a scale for each channel of an image | blocks split that axis |
    | a float conv whose groups would be merged | a zero weight times an infinity in another group is NaN |
    | a concat along channels | unless every input but the last fills whole blocks |
    | an add or upstream op that broadcasts along channels | only a static 1 stretches, and a block has 4 |
    | an upstream op on channels that do not fill whole blocks | the padding would not stay zero |
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::qops::QopsDialect"];
}

def PackSubChannelPass : Pass<"qops-pack-sub-channel", "::mlir::ModuleOp"> {
  let summary = "Rewrite upstream's sub-channel type to !qops.blocked";
  let description = [{
    Upstream's sub-channel type has one integer for each code, and its parameters
    in the type. This pass packs the codes, and makes constants of the
    parameters, for each FC, matmul and gather that takes such a tensor. Every
    pipeline runs it, and it keeps every bit.

    The codes have 2, 4 or 8 bits, and the shape is static. The block size along
    the dimension that is summed, or along a table's last one, must be a
    multiple of 16 or span that dimension, which is then cut into blocks of 32.
    Along other dimensions any size will do, and `quantize`, `dequantize`,
    `quant.qcast` and `quant.dcast` take every size.

    Constant codes are packed at once. An argument stays one byte for each code,
    and is packed on each call unless it is `qops.constant`.

    ```mlir
    // qops-opt --qops-pack-sub-channel
    !w = !quant.uniform<u2:f32:{0:1, 1:16}, {{0.5:2}, {0.25:2}}>
    func.func @main(%x: tensor<?x16xf32>) -> tensor<?x2xf32> {
      %codes = arith.constant dense<1> : tensor<2x16xi2>
      %w = quant.scast %codes : tensor<2x16xi2> to tensor<2x16x!w>
      %y = qops.fully_connected %x, %w : (tensor<?x16xf32>, tensor<2x16x!w>) -> tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }
    ```

    ```mlir
    !w = !qops.blocked<u2, 16, f32>
    func.func @main(%x: tensor<?x16xf32>) -> tensor<?x2xf32> {
      %bytes = arith.constant dense<85> : tensor<2x4xi8>
      %scales = arith.constant dense<[[0.5], [0.25]]> : tensor<2x1xf32>
      %w = qops.wrap %bytes, %scales : (tensor<2x4xi8>, tensor<2x1xf32>) -> tensor<2x16x!w>
      %y = qops.fully_connected %x, %w : (tensor<?x16xf32>, tensor<2x16x!w>) -> tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }
    ```
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::qops::QopsDialect"];
}

def RaiseQuantizePass : Qops_GraphPass<"qops-raise-quantize"> {
  let summary = "Turn spelled-out quantization into quantize and dequantize";
  let description = [{
    torch-mlir has no quantized types, and writes each quantize and dequantize
    as arithmetic. This pass finds those formulas, in one `linalg.generic`, in a
    chain of them or in `arith` ops on tensors, and keeps every bit:

    | formula | becomes |
    |---|---|
    | `fptosi(clamp(roundeven(x / s) + z))`, or `fptoui` | `qops.quantize`, to a type with the clamp's range |
    | the same without the division | the same with scale 1 |
    | `sitofp(extsi(q) - z) * s`, or with `extui`, `uitofp` or a float `z` | `qops.dequantize` |

    The codes are bytes, or a constant `i32` bias. `s` and `z` are constants,
    one for the tensor or one for each index of an axis. The quantize of a NaN,
    which is poison upstream, becomes the zero point.

    ```mlir
    // qops-opt --qops-raise-quantize
    func.func @main(%q: tensor<4xi8>) -> tensor<4xf32> {
      %z = arith.constant dense<3> : tensor<4xi32>
      %s = arith.constant dense<0.5> : tensor<4xf32>
      %0 = arith.extsi %q : tensor<4xi8> to tensor<4xi32>
      %1 = arith.subi %0, %z : tensor<4xi32>
      %2 = arith.sitofp %1 : tensor<4xi32> to tensor<4xf32>
      %x = arith.mulf %2, %s : tensor<4xf32>
      return %x : tensor<4xf32>
    }
    ```

    ```mlir
    !q = !quant.uniform<i8:f32, 0.5:3>
    func.func @main(%q: tensor<4xi8>) -> tensor<4xf32> {
      %0 = quant.scast %q : tensor<4xi8> to tensor<4x!q>
      %x = qops.dequantize %0 : (tensor<4x!q>) -> tensor<4xf32>
      return %x : tensor<4xf32>
    }
    ```
  }];
}

def FuseQdqPass : Qops_GraphPass<"qops-fuse-qdq", [
    Option<"exactOnly", "exact-only", "bool", "false",
           "Only take over upstream's casts and integer ops, which keeps every "
           "bit">,
    Option<"upstreamOnly", "upstream-only", "bool", "false",
           "Only make integer ops of upstream's float sums, as every pipeline "
           "does">]> {
  let summary = "Turn dequantize, float op, quantize into the integer op";
  let description = [{
    Turns dequantize, float op, quantize into the integer op. That op does not
    round its operands or its sum to `f32`, so a result may move by one step.

    ```mlir
    // qops-opt --qops-fuse-qdq
    !x = !quant.uniform<u8:f32, 0.5:128>
    !w = !quant.uniform<i8:f32:0, {0.5, 0.25}>
    !y = !quant.uniform<i8:f32, 2.0>
    func.func @main(%x: tensor<?x8x!x>, %w: tensor<2x8x!w>) -> tensor<?x2x!y> {
      %0 = qops.dequantize %x : (tensor<?x8x!x>) -> tensor<?x8xf32>
      %1 = qops.dequantize %w : (tensor<2x8x!w>) -> tensor<2x8xf32>
      %b = arith.constant dense<[1.0, -2.0]> : tensor<2xf32>
      %2 = qops.fully_connected %0, %1 bias(%b)
          : (tensor<?x8xf32>, tensor<2x8xf32>, tensor<2xf32>) -> tensor<?x2xf32>
      %3 = qops.relu %2 : (tensor<?x2xf32>) -> tensor<?x2xf32>
      %y = qops.quantize %3 : (tensor<?x2xf32>) -> tensor<?x2x!y>
      return %y : tensor<?x2x!y>
    }
    ```

    ```mlir
    !x = !quant.uniform<u8:f32, 0.5:128>
    !w = !quant.uniform<i8:f32:0, {0.5, 0.25}>
    !y = !quant.uniform<i8:f32, 2.0>
    func.func @main(%x: tensor<?x8x!x>, %w: tensor<2x8x!w>) -> tensor<?x2x!y> {
      %b = arith.constant dense<[4, -16]> : tensor<2xi32>
      %y = qops.fully_connected %x, %w bias(%b) activation = relu
          : (tensor<?x8x!x>, tensor<2x8x!w>, tensor<2xi32>) -> tensor<?x2x!y>
      return %y : tensor<?x2x!y>
    }
    ```

    | pattern | becomes |
    |---|---|
    | conv, FC, matmul, add, average pool or concat of dequantized operands | the integer op, with an `f32` result if nothing quantizes it or it has other users |
    | FC or matmul of dequantized blocked weights | the op on the packed weights; with int8 activations if its input is dequantized from those |
    | relu, max pool, reshape, transpose, layout conversion or lookup of a dequantized tensor | the same op on the codes |
    | relu or relu6 before the quantize | an activation, or nothing where the result's range already ends at 0 (and 6) |
    | a constant float bias | `i32`, if it fits with room for the sum and its unit is no coarser than the result's step |
    | quantize of a dequantize | `requantize`, or nothing between equal types |
    | quantize of slices, pads, broadcasts, concats or lookups of dequantized tensors, all of one per-tensor `!quant.uniform` type | the same ops on the codes, with the same bits; a pad's value must be constant |
    | such a quantize of slices, pads or lookups of an integer op's `f32` result | that op, quantized, and the same ops on its codes |

    An op stays float, with a remark, if an operand is not 8-bit, has scales
    along any axis but the weights' output channel, or if a sum of static length could
    overflow `i32`. A matmul whose depth is `?` gets `wide_sums`.

    ### Upstream ops

    `quant.qcast` and `quant.dcast` count as `quantize` and `dequantize`.
    Between them the pass takes:

    | kind | ops |
    |---|---|
    | convs | named or generic, in any layout: 1-D, 2-D and 3-D, grouped and depthwise, with a static filter |
    | products | named or generic: any that has only batch, row, column and summed loops |
    | operands | reshaped, transposed, broadcast, sliced, flipped, or padded or spread with zeros after their dequantize |
    | bias | a broadcast vector as the init, or added afterwards |
    | relu, relu6 | elementwise maxima, minima or selects against constants |
    | pools | 2-D max pools; sum pools and sums over height and width that are divided by their number of terms |
    | shapes | `linalg.transpose`, `tensor.collapse_shape`, `tensor.expand_shape`, `tensor.concat` |

    With `upstream-only`, as in every pipeline, the only results that change are
    those of these convs, products and averages.
    Each becomes an integer op, with the bias, activation and quantize
    that follow it. Every other op keeps its bits. A product of dequantized
    weights that stays float gets a warning, and a float conv whose channels do
    not come last becomes `qops.conv2d`, so that its layout can change.

    The pass also takes linalg's convs and max pools of bytes, and its quantized
    matmuls, with the same bits. Each zero point must be a constant code or an
    extended byte. The option `exact-only` takes only these and the casts, so it
    changes no result:

    ```mlir
    // qops-opt --qops-fuse-qdq=exact-only
    func.func @main(%a: tensor<4x8xi8>, %b: tensor<8x2xi8>) -> tensor<4x2xi32> {
      %za = arith.constant -3 : i32
      %zb = arith.constant 0 : i32
      %init = arith.constant dense<0> : tensor<4x2xi32>
      %y = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<4x8xi8>, tensor<8x2xi8>, i32, i32)
          outs(%init : tensor<4x2xi32>) -> tensor<4x2xi32>
      return %y : tensor<4x2xi32>
    }
    ```

    ```mlir
    !a = !quant.uniform<i8:f32, 1.0:-3>
    !b = !quant.uniform<i8:f32, 1.0>
    func.func @main(%a: tensor<4x8xi8>, %b: tensor<8x2xi8>) -> tensor<4x2xi32> {
      %0 = quant.scast %a : tensor<4x8xi8> to tensor<4x8x!a>
      %1 = quant.scast %b : tensor<8x2xi8> to tensor<8x2x!b>
      %y = qops.matmul %0, %1 : (tensor<4x8x!a>, tensor<8x2x!b>) -> tensor<4x2xi32>
      return %y : tensor<4x2xi32>
    }
    ```

    Weights in another order than ours get a `qops.transpose`, which
    `--qops-fold-params` evaluates if they are constant.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::qops::QopsDialect"];
}

def QuantizeGraphPass : Qops_GraphPass<"qops-quantize-graph", [
    Option<"calibration", "calibration", "std::string", "",
           "A JSON table of ranges; without one, activations get their "
           "parameters at run time">,
    ListOption<"exclude", "exclude", "std::string",
               "Names of ops that stay float, or kinds such as qops.add">,
    Option<"embeddingBits", "embedding-bits", "unsigned", "8",
           "Bits for each value of an embedding table: 8, 4 or 2">]> {
  let summary = "Turn a float graph into a quantized one";
  let description = [{
    Turns a graph of float ops into a quantized one with the same signature.
    [Quantizing](#quantizing) has the scheme, the names and the
    table's format. In `exclude`, `\2C` is a comma in a name.

    ```mlir
    // qops-opt --qops-quantize-graph
    func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
      %w = arith.constant dense<[[127.0, 3.0], [-63.5, 1.0]]> : tensor<2x2xf32>
      %0 = qops.fully_connected %x, %w : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
      %1 = qops.relu %0 : (tensor<?x2xf32>) -> tensor<?x2xf32>
      %2 = qops.fully_connected %1, %w : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
      %y = math.tanh %2 : tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }
    ```

    ```mlir
    !a = !qops.dynamic<u8, axis = 0>
    !w = !quant.uniform<i8:f32:0, {1.0, 0.5}>
    func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
      %0 = qops.quantize %x : (tensor<?x2xf32>) -> tensor<?x2x!a>
      %codes = arith.constant dense<[[127, 3], [-127, 2]]> : tensor<2x2xi8>
      %w = quant.scast %codes : tensor<2x2xi8> to tensor<2x2x!w>
      %1 = qops.fully_connected %0, %w activation = relu
          : (tensor<?x2x!a>, tensor<2x2x!w>) -> tensor<?x2xf32>
      %2 = qops.quantize %1 : (tensor<?x2xf32>) -> tensor<?x2x!a>
      %3 = qops.fully_connected %2, %w : (tensor<?x2x!a>, tensor<2x2x!w>) -> tensor<?x2xf32>
      // remark: 'math.tanh' op stays float: it has no quantized form
      %y = math.tanh %3 : tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }
    ```
  }];
}

def QuantizeWeightsPass : Qops_GraphPass<"qops-quantize-weights", [
    Option<"bits", "bits", "unsigned", "4", "Bits for each weight: 8, 4 or 2">,
    Option<"blockSize", "block-size", "int64_t", "32",
           "How many weights share a scale: a multiple of 16">,
    Option<"zeroPoints", "zero-points", "bool", "false",
           "Also give each block a zero point">,
    Option<"floatActivations", "float-activations", "bool", "false",
           "Leave the layers' inputs in f32, instead of quantizing them to int8">,
    Option<"embeddingBits", "embedding-bits", "unsigned", "0",
           "Bits for each value of an embedding table; by default 8, or bits "
           "if a layer shares it">,
    ListOption<"exclude", "exclude", "std::string",
               "Names of ops that stay float, or kinds such as qops.gather">]> {
  let summary = "Quantize constant weights in blocks";
  let description = [{
    Gives blocked weights to each float FC, matmul and gather whose weights are
    a constant matrix. Each block gets the scale, of those tried, with the least
    squared error, in which its large weights count more. Equal matrices, such as
    a table and the last layer's weights, are stored once.
    [Quantizing](#names-of-layers) has the names.

    ```mlir
    // qops-opt --qops-quantize-weights=block-size=16
    func.func @main(%x: tensor<?x16xf32>) -> tensor<?x1xf32> {
      %w = arith.constant dense<4.0> : tensor<1x16xf32>
      %y = qops.fully_connected %x, %w : (tensor<?x16xf32>, tensor<1x16xf32>) -> tensor<?x1xf32>
      return %y : tensor<?x1xf32>
    }
    ```

    ```mlir
    !x = !qops.blocked<i8, 16, f32>
    !w = !qops.blocked<u4, 16, f16>
    func.func @main(%x: tensor<?x16xf32>) -> tensor<?x1xf32> {
      %0 = qops.quantize %x : (tensor<?x16xf32>) -> tensor<?x16x!x>
      %bytes = arith.constant dense<0> : tensor<1x8xi8>
      %scales = arith.constant dense<-0.5> : tensor<1x1xf16>
      %w = qops.wrap %bytes, %scales : (tensor<1x8xi8>, tensor<1x1xf16>) -> tensor<1x16x!w>
      %y = qops.fully_connected %0, %w : (tensor<?x16x!x>, tensor<1x16x!w>) -> tensor<?x1xf32>
      return %y : tensor<?x1xf32>
    }
    ```
  }];
}

def FindCachesPass : Pass<"qops-find-caches", "::mlir::ModuleOp"> {
  let summary = "Mark the arguments that are caches";
  let description = [{
    Gives `qops.cache` to each argument of a public function that is returned
    with rows appended along a `?` dimension: by `qops.append`, or by a concat
    in a function that has a `qops.attention`. The JIT runs it on its own, and
    `qops-compile` with `--caches`.

    ```mlir
    // qops-opt --qops-find-caches
    func.func @main(%past: tensor<?x4xf32>, %new: tensor<1x4xf32>) -> tensor<?x4xf32> {
      %y = qops.append %past, %new axis = 0 : (tensor<?x4xf32>, tensor<1x4xf32>) -> tensor<?x4xf32>
      return %y : tensor<?x4xf32>
    }
    ```

    ```mlir
    func.func @main(%past: tensor<?x4xf32> {qops.cache}, %new: tensor<1x4xf32>) -> tensor<?x4xf32> {
      %y = qops.append %past, %new axis = 0 : (tensor<?x4xf32>, tensor<1x4xf32>) -> tensor<?x4xf32>
      return %y : tensor<?x4xf32>
    }
    ```
  }];
}

def LowerCachesPass : Pass<"qops-lower-caches", "::mlir::ModuleOp"> {
  let summary = "Make each cache a buffer and a length";
  let description = [{
    Each argument that is marked `qops.cache` becomes a dense memref, whose size
    along the cache's axis is its capacity. The function takes the caches'
    lengths after its other arguments, appends with `qops.append_in_place`, and
    returns each new length where it returned the tensor. Unlike the other
    graph passes, it changes the signature. The pipelines start with it.
  }];
  let options = [
    Option<"shared", "shared", "bool", "false",
           "Also take a last `index`: how many rows may not be overwritten">
  ];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::memref::MemRefDialect", "::mlir::qops::QopsDialect"
  ];
}

def ProbeTensorsPass : Pass<"qops-probe-tensors", "::mlir::ModuleOp"> {
  let summary = "Also return each tensor that a calibration table names";
  let description = [{
    For calibration and error reports: each public function that nothing calls
    also returns its named tensors in `f32`, and last their names, as the bytes
    of a JSON array.

    ```mlir
    // qops-opt --qops-probe-tensors
    func.func @main(%x: tensor<4xf32> loc("x")) -> tensor<4xf32> {
      %y = qops.relu %x : (tensor<4xf32>) -> tensor<4xf32> loc("y")
      return %y : tensor<4xf32>
    }
    ```

    ```mlir
    func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<9xi8>)
        attributes {qops.probed} {
      %y = qops.relu %x : (tensor<4xf32>) -> tensor<4xf32>
      %names = arith.constant dense<"0x5B2278222C2279225D"> : tensor<9xi8> // ["x","y"]
      return %y, %x, %y, %names : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<9xi8>
    }
    ```
  }];
  let options = [
    Option<"isolate", "isolate", "bool", "false",
           "Also take each of those tensors as an argument, which its users get "
           "in its place, so that a layer shows only its own error. Those "
           "that no quantized op goes into are then not returned">
  ];
  let dependentDialects = ["::mlir::qops::QopsDialect"];
}

#endif // QOPS_DIALECT_TRANSFORMS_PASSES_TD
