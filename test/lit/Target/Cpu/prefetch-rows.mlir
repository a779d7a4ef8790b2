// RUN: anytile-opt %s --split-input-file --anytile-lower-accesses --anytile-cpu-prefetch-rows | FileCheck %s

// The next page is looked up only if there is a next round.

// CHECK-LABEL: @pages
// CHECK: scf.for %[[ROUND:[a-z0-9]+]] = %{{.*}} to %[[END:[a-z0-9]+]] step %[[STEP:[a-z0-9_]+]]
// CHECK: tile.load
// CHECK: %[[LEFT:.*]] = arith.subi %[[END]], %[[ROUND]]
// CHECK: %[[HAS_NEXT:.*]] = arith.cmpi ugt, %[[LEFT]], %[[STEP]]
// CHECK: scf.if %[[HAS_NEXT]]
// CHECK: arith.addi %[[ROUND]], %[[STEP]]
// CHECK: tt.load
// CHECK: tile.prefetch %{{.*}} : tensor<64x!tt.ptr<f32>>
tt.func public @pages(%data: !tt.ptr<f32>, %table: !tt.ptr<i32>, %rounds: i32) -> tensor<64xf32> {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %start = arith.constant dense<0.0> : tensor<64xf32>
  %steps = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %total = scf.for %round = %zero to %rounds step %one iter_args(%sum = %start) -> tensor<64xf32> : i32 {
    %entry = tt.addptr %table, %round : !tt.ptr<i32>, i32
    %page = tt.load %entry : !tt.ptr<i32>
    %first = tt.addptr %data, %page : !tt.ptr<f32>, i32
    %firsts = tt.splat %first : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %p = tt.addptr %firsts, %steps : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %row = tt.load %p : tensor<64x!tt.ptr<f32>>
    %next = arith.addf %sum, %row : tensor<64xf32>
    scf.yield %next : tensor<64xf32>
  }
  tt.return %total : tensor<64xf32>
}

// -----

// A loop that stores may change what its next round looks up.

// CHECK-LABEL: @stores
// CHECK-NOT: tile.prefetch
tt.func public @stores(%data: !tt.ptr<i32>, %table: !tt.ptr<i32>, %rounds: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %steps = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  scf.for %round = %zero to %rounds step %one : i32 {
    %entry = tt.addptr %table, %round : !tt.ptr<i32>, i32
    %page = tt.load %entry : !tt.ptr<i32>
    %first = tt.addptr %data, %page : !tt.ptr<i32>, i32
    %firsts = tt.splat %first : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %p = tt.addptr %firsts, %steps : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %row = tt.load %p : tensor<64x!tt.ptr<i32>>
    tt.store %p, %row : tensor<64x!tt.ptr<i32>>
  }
  tt.return
}
