// RUN: anytile-opt %s --anytile-xe-lower-to-threads=warps=4 | FileCheck %s --implicit-check-not=tensor

// Each of 64 work-items has two elements. A barrier separates the loads from the stores.

// CHECK: llvm.func spir_kernelcc @square(%arg0: !llvm.ptr<1>)
// CHECK-SAME: reqd_work_group_size = array<i32: 64, 1, 1>
// CHECK-COUNT-2: llvm.load
// CHECK: barrier
// CHECK-COUNT-2: llvm.store
// CHECK-NOT: llvm.store
tt.func public @square(%data: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %base = tt.splat %data : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %p = tt.addptr %base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %x = tt.load %p : tensor<128x!tt.ptr<f32>>
  %y = arith.mulf %x, %x : tensor<128xf32>
  tt.store %p, %y : tensor<128x!tt.ptr<f32>>
  tt.return
}
