// RUN: anytile-opt %s --anytile-lower-accesses | FileCheck %s

// The load is cut where `start + i` reaches a multiple of `n`. The store is one box, always.

// CHECK-LABEL: @rotate
// CHECK: tile.load {{.*}} wrap_points[%{{.*}}, %c1_i64, %{{.*}}] {{.*}} : tensor<80x!tt.ptr<f32>>
// CHECK: tile.store {{.*}} if %true from[%c0_i64] to[%c80_i64] within {{.*}} box %true[%c4_i64]
tt.func public @rotate(%in: !tt.ptr<f32>, %out: !tt.ptr<f32>, %start: i32, %n: i32) {
  %i = tt.make_range {start = 0 : i32, end = 80 : i32} : tensor<80xi32>
  %starts = tt.splat %start : i32 -> tensor<80xi32>
  %ns = tt.splat %n : i32 -> tensor<80xi32>
  %raw = arith.addi %starts, %i : tensor<80xi32>
  %at = arith.remsi %raw, %ns : tensor<80xi32>
  %ins = tt.splat %in : !tt.ptr<f32> -> tensor<80x!tt.ptr<f32>>
  %outs = tt.splat %out : !tt.ptr<f32> -> tensor<80x!tt.ptr<f32>>
  %from = tt.addptr %ins, %at : tensor<80x!tt.ptr<f32>>, tensor<80xi32>
  %to = tt.addptr %outs, %i : tensor<80x!tt.ptr<f32>>, tensor<80xi32>
  %x = tt.load %from : tensor<80x!tt.ptr<f32>>
  tt.store %to, %x : tensor<80x!tt.ptr<f32>>
  tt.return
}
