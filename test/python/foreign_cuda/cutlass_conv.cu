// CUTLASS's int8 convolution for Hopper: warp-specialised wgmma, fed by TMA in im2col mode.
// CUTLASS also encodes the tensor maps, so nothing here says what their fields mean.

// These headers depend on their order.
#include "cutlass/cutlass.h"
#include "cutlass/kernel_hardware_info.hpp"
#include "cute/tensor.hpp"
#include "cutlass/gemm/dispatch_policy.hpp"
#include "cutlass/conv/convnd_problem_shape.hpp"
#include "cutlass/conv/dispatch_policy.hpp"
#include "cutlass/conv/collective/collective_builder.hpp"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/conv/kernel/conv_universal.hpp"

using namespace cute;
using cutlass::layout::TensorNHWC;

constexpr auto kForward = cutlass::conv::Operator::kFprop;
using BlockTile = Shape<_64, _64, Shape<_64>>;
using OneBlock = Shape<_1, _1, _1>;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, BlockTile, OneBlock,
    cutlass::epilogue::collective::EpilogueTileAuto, int32_t, int32_t, void, TensorNHWC, 4, int32_t,
    TensorNHWC, 4, cutlass::epilogue::TmaWarpSpecialized>::CollectiveOp;
using Mainloop = cutlass::conv::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, kForward, uint8_t, TensorNHWC, 16, int8_t,
    TensorNHWC, 16, int32_t, BlockTile, OneBlock, cutlass::conv::collective::StageCount<4>,
    cutlass::conv::collective::KernelScheduleAuto>::CollectiveOp;
using Problem = cutlass::conv::ConvProblemShape<kForward, 2>;
using Kernel = cutlass::conv::kernel::ConvUniversal<Problem, Mainloop, Epilogue>;

extern "C" __global__ void __launch_bounds__(Kernel::MaxThreadsPerBlock, 1)
    conv(const __grid_constant__ Kernel::Params parameters) {
  extern __shared__ __align__(1024) char shared[];
  Kernel()(parameters, shared);
}

// `s` has the sizes of x and of w, the padding before and after, the strides and the dilations.
// `launch` gets the grid, the threads and the bytes of shared memory.
extern "C" bool prepare(const int *s, uint8_t *x, int8_t *w, int32_t *y, void *parameters,
                        unsigned *launch) {
  Problem problem(cutlass::conv::Mode::kCrossCorrelation, {s[0], s[1], s[2], s[3]},
                  {s[4], s[5], s[6], s[7]}, {s[8], s[9]}, {s[10], s[11]}, {s[12], s[13]},
                  {s[14], s[15]}, 1);
  Kernel::StrideD stride;
  for_each(make_seq<3>(), [&](auto i) { get<0, i>(stride) = problem.stride_C[2 - i]; });
  Kernel::Arguments arguments{problem, {x, w}, {{}, nullptr, stride, y, stride}};
  if (!Kernel::can_implement(arguments))
    return false;
  Kernel::Params prepared = Kernel::to_underlying_arguments(arguments, nullptr);
  memcpy(parameters, &prepared, sizeof(prepared));
  dim3 grid = Kernel::get_grid_shape(prepared);
  unsigned sizes[] = {grid.x, grid.y, grid.z, Kernel::MaxThreadsPerBlock, Kernel::SharedStorageSize};
  memcpy(launch, sizes, sizeof(sizes));
  return true;
}
