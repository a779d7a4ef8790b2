// RUN: anytile-opt %S/Inputs/matmul.ttir --anytile-hopper-pipeline='forced=true overrides=warpgroups=2' \
// RUN:   | anytile-opt --anytile-hopper-translate | FileCheck %s

// CHECK: .target sm_90a
// CHECK: .entry matmul(
// CHECK: .reqntid 384
// CHECK-DAG: cp.async.bulk.tensor
// CHECK-DAG: wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16
