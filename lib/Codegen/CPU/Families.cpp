//===- Families.cpp - The kinds of kernel for CPUs ------------------------===//
//
// ## CPU kernels
//
// A kernel's name is also its symbol, and what `qops-run --profile` shows.
//
// - `contract_6x64_vpdpbusd` is the direct kernel, with the sums of 6 rows by
//   64 columns in registers. It takes any qops conv, FC or matmul. A linalg op
//   that [does not become one](#upstream-ops) must multiply `f32`s, or bytes
//   whose zero points fit a byte, and sum along its input's last dimension. The
//   suffix `_by2` adds 2 results in 16 bits where the weights prove that safe.
//   `_flips` makes more of them safe, by taking some inputs as `255 - x`
//   against negated weights. Its masks make the weights 1.1 to 2 times as
//   large. `_by1_flips` is for sums of up to 128 products, `_by3_flips` for 512
//   or more, and plain `_by2` for up to 8 rows. `_paired` trades half of the
//   multiplies for additions, for Zen 1 and 2, which have one multiplier.
//   `_f16` and `_bf16` keep `f32` weights in a format that holds them exactly.
// - `line_7x32_vpdpbusd` skips the padding of a conv, with 7 pixels of a line
//   in registers. It takes a narrow image of static size on x86 with VNNI, if
//   the padding is the lowest code, as it is after a relu.
// - `unpacked_4x4_vpdpbusd` reads weights that change on each call where they
//   lie, which beats packing them for a few dozen rows. It takes integers on
//   `avx2` and later, if each column's weights are contiguous.
// - `narrow_64x1_fma` puts 64 rows across the lanes. It takes floats with a
//   static count of 1 to 4 columns, and no window or stride.
// - `contract_28x32_tdpbusd` keeps its sums in AMX tiles, and with `_gathered`
//   first copies the windows of a narrow image. It takes integers. Prepared
//   weights and a `?` batch take tiles even for one row, where vectors are
//   faster, so give a batch of one a static shape and constant weights.
// - `winograd4_6x16_vpmaddwd` computes 4x4 (or 2x2) results at a time. It takes
//   integer 3x3 convs on x86 with at most 610 input channels, and no stride,
//   dilation or groups. Its weights take up to 8 times the memory.
// - `depthwise_9x2_vpdpbusd` has 9 taps, and the channels of 2 pixels in a
//   register. It takes integers with a static count of 8 or more channels, and
//   up to 49 taps. An upstream op must start from a fill, or from one value for
//   each channel.
// - `grouped_72x1_vpdpbusd` is the same for narrow groups. It takes integer
//   qops convs on x86 with 8 or more channels, and up to 144 products for a
//   result. A group has 2, 4 or 8 inputs and as many outputs, fewer than a
//   register has lanes.
//
// A name with `_then_` is several layers that take one band of rows at a time,
// so that the images between them stay in the cache. Each keeps its schedule,
// but `--profile` shows them as one step. This is done where it saves more than
// it costs to compute some rows in two bands, and needs all of these:
//
// - Static sizes, and an image of 300 KB or more between two of the layers,
//   batch included.
// - Direct or depthwise kernels, pools and elementwise ops, with no run-time
//   check between them. A kernel at either end must take or give bytes there.
// - A height of the result that divides into equal bands, at least 28 in the
//   whole batch, whose images fit 168 KB.
//
// With `?` sizes an op may get a second kernel, and each call then chooses
// one: a direct one beside Winograd for a small image, a gathered one on
// AMX for a narrow image, or an unpacked one for a few rows. The second gets no
// remark, and an op with a requested schedule has none.
//
// `transpose` and `interleave` change a layout, the latter for 2 to 4 channels.
// Anything else becomes plain vector loops. Those of pools and depthwise convs
// go across channels, so they are slow with only a few. A conv that is not
// depthwise also becomes plain loops if its padded input would be over 8 MB and
// over 16 times its image. A `?` side counts as 1,024 for that.
//
// A long float sum runs its kernel on [one block](#float-sums) at a time. With
// a static depth of up to 32,768, each block has a kernel, and the first takes
// a requested schedule. Any other long sum packs each block's weights on each
// call.
//
// Some savings need the weights' values at compile time: keeping floats in 16
// bits, and on `avx2` and `avx512` taking zero points off and splitting
// depthwise weights. Prepared weights go without them, and so does a library
// that packs when it is loaded.
//
//===----------------------------------------------------------------------===//

#include "Families.h"

#include "Codegen/Common/FamilyTable.h"

using namespace mlir;
using namespace mlir::qops;

constexpr FamilyRow<CpuTarget> kCpuFamilies[] = {
    {isScheduleOf<qkernel::DepthwiseAttr>, createDepthwiseFamily},
    {isScheduleOf<qkernel::UnpackedAttr>, createUnpackedFamily},
    {isScheduleOf<qkernel::DirectAttr>, createDirectFamily},
    {isScheduleOf<qkernel::LineAttr>, createLineFamily},
    {isScheduleOf<qkernel::NarrowAttr>, createNarrowFamily},
    {isScheduleOf<qkernel::WinogradAttr>, createWinogradFamily},
    {isScheduleOf<qkernel::AmxAttr>, createAmxFamily}};

KernelFamilies qops::createCpuFamilies(const CpuTarget &target) {
  return createFamilies<CpuTarget>(kCpuFamilies, target);
}

bool qops::isCpuSchedule(qkernel::ScheduleAttr schedule) {
  return findFamilyRow<CpuTarget>(kCpuFamilies, schedule) != nullptr;
}

std::unique_ptr<KernelFamily>
qops::lookupCpuFamily(Operation *op, qkernel::ScheduleAttr schedule) {
  return lookupFamily<CpuTarget>(kCpuFamilies, "a CPU", op, schedule);
}
