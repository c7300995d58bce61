// Any count of indices could make a long bag, so its loops are behind a test.
// They must still be seen as those of a bag, which take whole rows at once.
//
// RUN: qops-opt %s --qops-to-vector=target=avx2 | FileCheck %s --check-prefix=CPU
// CPU: math.fma {{.*}} : vector<64xf32>
//
// RUN: qops-opt %s --qops-to-gpu | FileCheck %s --check-prefix=GPU --implicit-check-not=gpu.launch_func
// GPU: gpu.launch_func @qops_kernels::@gather_x8_and_

!table = tensor<4000x64x!qops.rowwise<8, fused>>
func.func @main(%table: !table, %indices: tensor<?xi64>, %offsets: tensor<?xi64>) -> tensor<?x64xf32> {
  %y = qops.embedding_bag %table, %indices offsets(%offsets)
      : (!table, tensor<?xi64>, tensor<?xi64>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}
