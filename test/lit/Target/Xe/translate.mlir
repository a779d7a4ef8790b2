// RUN: anytile-opt %s --anytile-xe-lower-to-threads | anytile-opt --anytile-xe-translate | FileCheck %s

// CHECK: target triple = "spirv64v1.3-unknown-unknown"
// CHECK: define spir_kernel void @square(ptr addrspace(1)
// CHECK: fmul float
tt.func public @square(%data: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %base = tt.splat %data : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %p = tt.addptr %base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %x = tt.load %p : tensor<128x!tt.ptr<f32>>
  %y = arith.mulf %x, %x : tensor<128xf32>
  tt.store %p, %y : tensor<128x!tt.ptr<f32>>
  tt.return
}
