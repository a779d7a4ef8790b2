// RUN: anytile-opt %s --split-input-file --anytile-legalize-shapes | FileCheck %s

// What later releases of Triton add is written in terms of 3.6.

// CHECK-LABEL: @rows
// CHECK: %[[FROM:.*]] = arith.extsi {{.*}} to tensor<8xi32>
// CHECK: tt.descriptor_gather %{{.*}}[%[[FROM]],
// CHECK: %[[TO:.*]] = arith.extsi {{.*}} to tensor<8xi32>
// CHECK: tt.descriptor_scatter %{{.*}}[%[[TO]],
tt.func public @rows(%d: !tt.tensordesc<1x16xf32>, %column: i32) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %rows = arith.trunci %range : tensor<8xi32> to tensor<8xi16>
  %x = tt.descriptor_gather %d[%rows, %column] : (!tt.tensordesc<1x16xf32>, tensor<8xi16>, i32) -> tensor<8x16xf32>
  tt.descriptor_scatter %d[%rows, %column], %x : !tt.tensordesc<1x16xf32>, tensor<8xi16>, i32, tensor<8x16xf32>
  tt.return
}

// -----

// CHECK-LABEL: @atomics
// CHECK: tt.atomic_rmw or, acquire, gpu, {{.*}} -> tensor<8xi16>
// CHECK: tt.load {{.*}}isVolatile = true
// CHECK: arith.divf
// CHECK: tt.atomic_rmw exch, release, sys, {{.*}} -> tensor<8xf16>
tt.func public @atomics(%p: !tt.ptr<f16>, %keep: i1) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %base = tt.splat %p : !tt.ptr<f16> -> tensor<8x!tt.ptr<f16>>
  %mask = tt.splat %keep : i1 -> tensor<8xi1>
  %at = tt.addptr %base, %range : tensor<8x!tt.ptr<f16>>, tensor<8xi32>
  %x = tt.atomic_load acquire, gpu, %at, %mask : (tensor<8x!tt.ptr<f16>>, tensor<8xi1>) -> tensor<8xf16>
  %y = tt.atomic_load relaxed, cta, %at : (tensor<8x!tt.ptr<f16>>) -> tensor<8xf16>
  %z = tt.approx_divf %x, %y : tensor<8xf16>
  tt.atomic_store release, sys, %at, %z, %mask : tensor<8x!tt.ptr<f16>>
  tt.return
}

// -----

// CHECK-LABEL: @poll
// CHECK: scf.while
// CHECK: tt.atomic_rmw or, acquire, gpu
// CHECK: scf.condition
tt.func public @poll(%p: !tt.ptr<i16>, %out: !tt.ptr<i16>, %expected: i16, %timeout: i64) {
  tt.grid_dependency_wait
  %seen = tt.atomic_poll acquire, gpu, %p, %expected timeout %timeout : !tt.ptr<i16>, i16 -> i1
  tt.store %out, %expected, %seen : !tt.ptr<i16>
  tt.return
}
