// RUN: anytile-opt %S/Inputs/matmul.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=warpgroups=2' \
// RUN:   --anytile-hopper-order-programs --anytile-hopper-rotate --anytile-hopper-assign-roles \
// RUN:   --anytile-hopper-place-waits --anytile-hopper-lower-to-threads | FileCheck %s --implicit-check-not='tensor<'

// A thread of a warpgroup holds 32 of its 64 x 64 sums.

// CHECK: llvm.func @matmul
// CHECK-SAME: sm90.threads = 384
// CHECK: sm90.instruction mbarrier_init
// CHECK: sm90.instruction copy_tensor
// CHECK: %{{.*}}:32 = sm90.wgmma
// CHECK: sm90.instruction store_global
