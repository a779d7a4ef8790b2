// RUN: anytile-opt %s --anytile-lower-accesses --anytile-cpu-plan | FileCheck %s

// Only the load has a buffer, and it is read in place when it can be.

// CHECK-LABEL: @square
// CHECK-SAME: cpu.arena_bytes = {{[1-9][0-9]*}}
// CHECK: tt.addptr {{.*}} {cpu.plan = ["recomputed"]}
// CHECK: tile.load {{.*}} {cpu.plan = ["buffer at 0, borrowed"]}
// CHECK: arith.mulf {{.*}} {cpu.plan = ["recomputed"]}
tt.func public @square(%data: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 80 : i32} : tensor<80xi32>
  %base = tt.splat %data : !tt.ptr<f32> -> tensor<80x!tt.ptr<f32>>
  %p = tt.addptr %base, %i : tensor<80x!tt.ptr<f32>>, tensor<80xi32>
  %x = tt.load %p : tensor<80x!tt.ptr<f32>>
  %y = arith.mulf %x, %x : tensor<80xf32>
  tt.store %p, %y : tensor<80x!tt.ptr<f32>>
  tt.return
}
