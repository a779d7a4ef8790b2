// RUN: anytile-opt %s --anytile-xe-distribute=warps=2 | FileCheck %s

// 32 work-items share 128 elements, and the lanes of a sub-group hold neighbours.

// CHECK-LABEL: @square
// CHECK-SAME: xe.work_group = "2 sub-groups of 16"
// CHECK: tt.addptr {{.*}} {xe.distribution = ["recomputed"]}
// CHECK: tt.load {{.*}} {xe.distribution = ["items [1, 2, 4, 8, {{[0-9]+}}], registers 4"]}
tt.func public @square(%data: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %base = tt.splat %data : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %p = tt.addptr %base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %x = tt.load %p : tensor<128x!tt.ptr<f32>>
  %y = arith.mulf %x, %x : tensor<128xf32>
  tt.store %p, %y : tensor<128x!tt.ptr<f32>>
  tt.return
}
