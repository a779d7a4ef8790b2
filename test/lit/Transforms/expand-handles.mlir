// RUN: anytile-opt %s --anytile-expand-handles | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: anytile-opt %s --anytile-expand-handles=descriptors=false | FileCheck %s --check-prefixes=CHECK,KEEP

// A checked axis becomes a mask.

// CHECK-LABEL: @block
// CHECK-NOT: tt.make_tensor_ptr
// CHECK: arith.cmpi
// CHECK: tt.load %{{.*}}, %{{.*}}, %{{.*}} : tensor<8x!tt.ptr<f32>>
tt.func public @block(%base: !tt.ptr<f32>, %size: i64, %stride: i64, %at: i32) -> tensor<8xf32> {
  %p = tt.make_tensor_ptr %base, [%size], [%stride], [%at] {order = array<i32: 0>} : !tt.ptr<tensor<8xf32>>
  %x = tt.load %p {boundaryCheck = array<i32: 0>, padding = 1 : i32} : !tt.ptr<tensor<8xf32>>
  tt.return %x : tensor<8xf32>
}

// A descriptor argument becomes its base, shape, strides and padding flag.

// CHECK-LABEL: @descriptor
// ALL-SAME: (%arg0: !tt.ptr<f32>, %arg1: i64, %arg2: i64, %arg3: i64, %arg4: i64, %arg5: i1, %arg6: i32)
// ALL: tt.load {{.*}} : tensor<4x8x!tt.ptr<f32>>
// KEEP: tt.descriptor_load %arg0[%arg1, %arg1]
tt.func public @descriptor(%d: !tt.tensordesc<tensor<4x8xf32>>, %at: i32) -> tensor<4x8xf32> {
  %x = tt.descriptor_load %d[%at, %at] : !tt.tensordesc<tensor<4x8xf32>> -> tensor<4x8xf32>
  tt.return %x : tensor<4x8xf32>
}
