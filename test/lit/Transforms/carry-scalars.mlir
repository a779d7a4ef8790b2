// RUN: anytile-opt %s --anytile-carry-scalars | FileCheck %s

// The loop carries one pointer, and makes the tile of pointers from it in each round.

// CHECK-LABEL: @walk
// CHECK: scf.for {{.*}} iter_args(%[[P:.*]] = %{{.*}}) -> (!tt.ptr<i32>)
// CHECK: %[[BASE:.*]] = tt.splat %[[P]]
// CHECK: %[[TILE:.*]] = tt.addptr %[[BASE]]
// CHECK: tt.store %[[TILE]]
// CHECK: scf.yield %{{.*}} : !tt.ptr<i32>
tt.func public @walk(%out: !tt.ptr<i32>, %first: i32, %last: i32, %step: i32) {
  %i = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %base = tt.splat %out : !tt.ptr<i32> -> tensor<8x!tt.ptr<i32>>
  %start = tt.addptr %base, %i : tensor<8x!tt.ptr<i32>>, tensor<8xi32>
  %steps = tt.splat %step : i32 -> tensor<8xi32>
  scf.for %round = %first to %last step %step iter_args(%p = %start) -> tensor<8x!tt.ptr<i32>> : i32 {
    tt.store %p, %i : tensor<8x!tt.ptr<i32>>
    %next = tt.addptr %p, %steps : tensor<8x!tt.ptr<i32>>, tensor<8xi32>
    scf.yield %next : tensor<8x!tt.ptr<i32>>
  }
  tt.return
}
