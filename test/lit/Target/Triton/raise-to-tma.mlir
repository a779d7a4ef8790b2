// RUN: anytile-opt %s --anytile-raise-to-tma --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @box
// CHECK-SAME: %arg2: !tt.tensordesc<{{.*}}64x32xf16>
// CHECK-NOT: tt.load
// CHECK: tt.descriptor_load %arg2
tt.func public @box(%in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: tensor<64x32x!tt.ptr<f16>>) {
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<64x32xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<64x32x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<64x32x!tt.ptr<f16>>, tensor<64x32xi32>
  %x = tt.load %p : tensor<64x32x!tt.ptr<f16>>
  tt.store %out, %x : tensor<64x32x!tt.ptr<f16>>
  tt.return
}

// -----

// CHECK-LABEL: @hinted
// CHECK-NOT: tensordesc
// CHECK: tt.load
tt.func public @hinted(%in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: tensor<64x32x!tt.ptr<f16>>) {
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<64x32xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<64x32x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<64x32x!tt.ptr<f16>>, tensor<64x32xi32>
  // expected-remark @below {{no TMA: it has a cache hint}}
  %x = tt.load %p cacheModifier = cg : tensor<64x32x!tt.ptr<f16>>
  tt.store %out, %x : tensor<64x32x!tt.ptr<f16>>
  tt.return
}
