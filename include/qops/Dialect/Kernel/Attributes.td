//===- Attributes.td - Formats, layouts and schedules ------*- tablegen -*-===//

#ifndef QOPS_DIALECT_KERNEL_ATTRIBUTES_TD
#define QOPS_DIALECT_KERNEL_ATTRIBUTES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/Interfaces.td"
include "qops/Dialect/Kernel/Dialect.td"

class QKernel_Attr<string name, string keyword, list<Trait> traits = []>
    : AttrDef<QKernel_Dialect, name, traits> {
  let mnemonic = keyword;
}

def QKernel_FormatAttr : QKernel_Attr<"Format", "format"> {
  let summary = "The number that an element of an operand stands for";
  let description = [{
    `<si8>` and `<ui8>` read an `i8` as signed and as unsigned, and likewise for 2 to 16 bits.
    `<f32>`, `<f16>` and `<bf16>` read that type. Kernels take bytes and `f32`; a contraction of
    other formats runs as plain loops.
  }];
  let parameters = (ins "Type":$number);
  let assemblyFormat = "`<` $number `>`";
  let genVerifyDecl = 1;
  let builders = [
    AttrBuilderWithInferredContext<(ins "Type":$storage, "bool":$isSigned), [{
      auto integer = dyn_cast<IntegerType>(storage);
      return $_get(storage.getContext(),
                   integer ? IntegerType::get(storage.getContext(),
                                              integer.getWidth(),
                                              isSigned ? IntegerType::Signed
                                                       : IntegerType::Unsigned)
                           : storage);
    }]>
  ];
  let extraClassDeclaration = [{
    bool isFloat() const { return ::llvm::isa<FloatType>(getNumber()); }
    bool isSigned() const { return !getNumber().isUnsignedInteger(); }
    /// The element type of a tensor in this format.
    Type getStorageType() const;
    /// The type in which products are added: `i32` or `f32`.
    Type getSumType() const;
  }];
}

def QKernel_LayoutKind : I32Enum<"LayoutKind", "an order of packed weights", [
    I32EnumCase<"Panels", 0, "panels">,
    I32EnumCase<"SafeGroups", 1, "safe_groups">,
    I32EnumCase<"Winograd", 2, "winograd">,
    I32EnumCase<"ChannelBlocks", 3, "channel_blocks">,
    I32EnumCase<"Columns", 4, "columns">,
    I32EnumCase<"Interleaved", 5, "interleaved">,
    I32EnumCase<"Words", 6, "words">,
    I32EnumCase<"FlippedGroups", 7, "flipped_groups">]> {
  let cppNamespace = "::mlir::qkernel";
}

def QKernel_LayoutAttr : QKernel_Attr<"Layout", "layout"> {
  let summary = "The order in which packed weights lie in memory";
  let description = [{
    A *step* is the few values of `k` that one instruction multiplies, and a *panel* is the
    columns of one tile. Spare columns and steps hold zeros.

    | layout | order |
    |---|---|
    | `<panels [columns, depth, steps]>` | panel, step, column, and the `depth` values of a step. Each contiguous part of `k` is padded to a multiple of `steps` steps |
    | `<safe_groups [columns, group]>` | the same, but each step says where it reads the input, so that `group` steps cannot saturate together |
    | `<flipped_groups [columns, group]>` | the same, but a step may have a mask of the inputs that it takes as `255 - x`, against negated weights. A panel starts with an `i32` for each column, the sum of `255 * w` over those |
    | `<winograd [tile, columns]>` | panel, point of the transformed filter, pair of inputs, column, and the two inputs. A third size, 2, says that a table has what a `paired` kernel subtracts |
    | `<channel_blocks [lanes, pixels, depth]>` | block of channels, step, lane, and the `depth` taps of a step. For `vpmaddubsw` a step is two taps, with the high and the low parts of their weights apart |
    | `<columns [chunk]>` | column, then `k`, with each contiguous part padded to a multiple of `chunk` |
    | `<columns [chunk, span]>` | the same, for `wgmma`, in whole groups of `4 * span` columns. Place `8 * j + 2 * t + e` of a group holds its column `span * t + 2 * j + e` |
    | `<interleaved [columns, chunk]>` | chunk of `k`, column, and the values of a chunk |
    | `<words [columns, depth]>` | panel, block, 32-bit word, column. A word is `depth` elements, and field `f` of element `j` is its code `depth * f + j`, so that a shift and a mask leave one step. Scales and zero points are by panel, block and column |
  }];
  let parameters = (ins EnumParameter<QKernel_LayoutKind>:$kind,
                        ArrayRefParameter<"int64_t">:$sizes);
  let assemblyFormat = "`<` $kind ` ` `[` $sizes `]` `>`";
  let extraClassDeclaration = [{
    bool hasGroups() const {
      return getKind() == LayoutKind::SafeGroups || getKind() == LayoutKind::FlippedGroups;
    }
  }];
}

def QKernel_ScheduleAttr : AttrInterface<"ScheduleAttr"> {
  let cppNamespace = "::mlir::qkernel";
  let description = [{
    How a contraction runs: the family of its kernel, and the choices within it.
  }];
  let methods = [
    InterfaceMethod<"The CPU target or the GPU that it is for.",
                    "::llvm::StringRef", "getTarget">,
    InterfaceMethod<"The size of a task; 0 if the kernel offers no choice.",
                    "int64_t", "getTask", (ins), "", "return 0;">,
    InterfaceMethod<"The same schedule with another size of task.",
                    "::mlir::Attribute", "withTask", (ins "int64_t":$task), "",
                    "return $_attr;">
  ];
}

class QKernel_Schedule<string name, string keyword, dag choices>
    : QKernel_Attr<name, keyword, [QKernel_ScheduleAttr]> {
  let parameters = !con((ins StringRefParameter<>:$target), choices);
  let assemblyFormat = "`<` struct(params) `>`";
}

defvar QKernel_Flag = DefaultValuedParameter<"bool", "false">;
defvar QKernel_One = DefaultValuedParameter<"int64_t", "1">;

def QKernel_DirectAttr : QKernel_Schedule<"Direct", "direct", (ins
    StringRefParameter<>:$instruction, "int64_t":$rows, "int64_t":$columns,
    "int64_t":$task, QKernel_One:$group, QKernel_Flag:$half_weights,
    DefaultValuedParameter<"int64_t", "0">:$tile_cycles, QKernel_Flag:$overlapped,
    QKernel_Flag:$paired, QKernel_Flag:$flips)> {
  let summary = "A CPU kernel that keeps a tile of sums in vector registers";
  let description = [{
    The tile is `rows` by `columns`, and must fit the registers. `task` rows meet one panel of
    weights before the next. With `vpmaddubsw`, which saturates, `group` results are added in 16
    bits, and `flips` lets more of them fit by flipping inputs. Its number of steps depends on
    the weights, so `tile_cycles` holds the cost of a tile, by which threads share the work.
    `half_weights` keeps constant `f32` weights as `f16` or
    else `bf16`, which must hold them exactly. `overlapped` runs the epilogue of each tile between
    the products of the next. `paired` trades every other `vpmaddwd` for two additions, and needs
    constant weights.
  }];
  let extraClassDeclaration = [{
    DirectAttr withTile(int64_t rows, int64_t columns) const;
    DirectAttr withTask(int64_t task) const;
  }];
}

def QKernel_UnpackedAttr : QKernel_Schedule<"Unpacked", "unpacked", (ins
    StringRefParameter<>:$instruction, "int64_t":$rows, "int64_t":$task)> {
  let summary = "A CPU kernel that reads the weights where they lie";
  let description = [{
    The lanes run along `k`. The tile is `rows` by four columns, and a task has `task` rows.
  }];
  let extraClassDeclaration = "UnpackedAttr withTask(int64_t task) const;";
}

def QKernel_LineAttr : QKernel_Schedule<"Line", "line", (ins
    StringRefParameter<>:$instruction, "int64_t":$rows, "int64_t":$columns)> {
  let summary = "A CPU kernel for convs on small images, which skips the padding";
  let description = [{
    Its tile is `rows` pixels of one line of the result by `columns`. The padding must be the
    input's lowest code, as it is after a relu, so that the products with it are zero.
  }];
}

def QKernel_NarrowAttr : QKernel_Schedule<"Narrow", "narrow", (ins
    "int64_t":$rows, "int64_t":$task)> {
  let summary = "A CPU kernel for floats with too few columns to fill a vector";
  let description = [{
    Each lane sums one row, so the input is transposed as it is read. The sums of `rows` rows are
    in registers together, and a task has `task` rows.
  }];
  let extraClassDeclaration = "NarrowAttr withTask(int64_t task) const;";
}

def QKernel_AmxAttr : QKernel_Schedule<"Amx", "amx", (ins
    "int64_t":$task, QKernel_Flag:$gather)> {
  let summary = "A CPU kernel that keeps its sums in AMX tiles";
  let description = [{
    The tiles follow from the sizes. `task` rows meet a few panels before the next few. `gather`
    first copies the windows of a conv side by side, which fills the tiles if the image is narrow.
  }];
  let extraClassDeclaration = "AmxAttr withTask(int64_t task) const;";
}

def QKernel_WinogradAttr : QKernel_Schedule<"Winograd", "winograd", (ins
    "int64_t":$tile, "int64_t":$rows, "int64_t":$columns, "int64_t":$task,
    QKernel_Flag:$paired)> {
  let summary = "A CPU kernel for 3x3 convs that takes fewer products";
  let description = [{
    It computes `tile` by `tile` results at once, where that is 2 or 4. The sums of `rows` such
    tiles by `columns` are in registers together, and `task` tiles meet one panel before the next.
    With `paired`, most of them trade every other multiplication for two additions.
  }];
  let extraClassDeclaration = "WinogradAttr withTask(int64_t task) const;";
}

def QKernel_DepthwiseAttr : QKernel_Schedule<"Depthwise", "depthwise", (ins
    StringRefParameter<>:$instruction, "int64_t":$pixels)> {
  let summary = "A CPU kernel for depthwise convs, and those with narrow groups";
  let description = [{
    Each lane sums one channel. The channels of `pixels` neighbouring pixels share a register.
    With `vpmaddubsw`, each weight is split into two small parts, and must be a constant.
  }];
}

def QKernel_BlockwiseAttr : QKernel_Attr<"Blockwise", "blockwise"> {
  let summary = "A CPU or GPU kernel for `qkernel.block_contract`";
  let description = [{
    It unpacks weights in registers, for a tile of `rows` by `columns` results; fewer rows than that
    get smaller tiles. On a CPU, `task` rows meet one panel of weights before the next.
  }];
  let parameters = (ins StringRefParameter<>:$target, StringRefParameter<>:$instruction,
      "int64_t":$rows, "int64_t":$columns, DefaultValuedParameter<"int64_t", "0">:$task);
  let assemblyFormat = "`<` struct(params) `>`";
}

def QKernel_MmaAttr : QKernel_Schedule<"Mma", "mma", (ins
    StringRefParameter<>:$instruction, "int64_t":$rows, "int64_t":$columns,
    "int64_t":$depth, "int64_t":$stages, QKernel_One:$splits)> {
  let summary = "A GPU kernel whose threads share their operands";
  let description = [{
    A block computes `rows` by `columns` results, on the tensor cores or with `fma`. Shared memory
    has `stages` stages, of `depth` bytes of `k` each. `splits` blocks share `k`, and the last to
    finish adds their sums. With a `depth` of 4, the one stage is the patch of an image that the
    block's results need.
  }];
}

def QKernel_SimtAttr : QKernel_Schedule<"Simt", "simt", (ins
    StringRefParameter<>:$instruction, "int64_t":$rows, "int64_t":$columns)> {
  let summary = "A GPU kernel whose threads work alone";
  let description = [{
    Each thread computes `rows` by `columns` results, with `dp4a` or `fma`.
  }];
}

def QKernel_AttentionTileAttr : QKernel_Attr<"AttentionTile", "attention_tile"> {
  let summary = "A CPU or GPU kernel for `qkernel.attention`";
  let description = [{
    A *row* is one query of one head, and the heads that share their keys are neighbours. `rows` of
    them meet each block of keys together. On a CPU they lie across the lanes, and the sums of
    `columns` keys, or features of the values, are in registers at once. Up to `few` rows for each
    head of keys go to a second kernel instead, whose threads share the keys.
  }];
  let parameters = (ins StringRefParameter<>:$target, "int64_t":$rows, QKernel_One:$columns,
                        "int64_t":$few);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // QOPS_DIALECT_KERNEL_ATTRIBUTES_TD
