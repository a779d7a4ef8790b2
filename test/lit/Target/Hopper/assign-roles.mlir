// RUN: anytile-opt %S/Inputs/matmul.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=warpgroups=2,persist=0' \
// RUN:   --anytile-hopper-order-programs --anytile-hopper-rotate --anytile-hopper-assign-roles | FileCheck %s --implicit-check-not=sm90.copy_box --implicit-check-not=sm90.mma

// Warp 8 follows two warpgroups of consumers. It has the copies, in a loop of its own.

// CHECK: %[[WARP:.*]] = sm90.warp
// CHECK: arith.cmpi eq, %[[WARP]], %c8
// CHECK: scf.for
// CHECK-COUNT-2: sm90.copy_box
// CHECK: } else {
// CHECK: scf.for
// CHECK-COUNT-2: sm90.wait
// CHECK: sm90.mma
// CHECK: sm90.store_box
