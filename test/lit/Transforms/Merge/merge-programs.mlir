// RUN: anytile-opt %s --anytile-merge-programs --split-input-file --verify-diagnostics | FileCheck %s

// Every neighbour has the same rounds. One block runs four programs, so the
// kernel gains the true grid, and a loop over the programs that are left out.

// CHECK-LABEL: @same_rounds
// CHECK-SAME: i32, %{{[a-z0-9]+}}: i32, %{{[a-z0-9]+}}: i32, %{{[a-z0-9]+}}: i32)
// CHECK: scf.if
// CHECK:   scf.for
// CHECK:     tt.dot {{.*}} tensor<64x8xf16> * tensor<8x8xf16>
// CHECK-NOT: tt.dot
// CHECK:   tt.store {{.*}}, {{.*}}, {{.*}} : tensor<64x8x!tt.ptr<f32>>
// CHECK: scf.for
// CHECK:   scf.if
// CHECK:     tt.dot {{.*}} tensor<16x8xf16> * tensor<8x8xf16>
tt.func public @same_rounds(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %id = tt.get_program_id x : i32
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zeros) -> tensor<16x8xf32> : i32 {
    %next = tt.addptr %b, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
    // expected-remark @below {{4 programs along axis 0 are merged, so that a dot of 16 rows has 64}}
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

// The common rounds need no mask. The others are run in turn, each with its own
// mask, and only that member's rows are kept.

// CHECK-LABEL: @own_ends
// CHECK: tt.load {{.*}} : tensor<64x8x!tt.ptr<f16>>
// CHECK: scf.for
// CHECK-NOT: arith.cmpi
// CHECK: tt.dot {{.*}} -> tensor<64x8xf32>
// CHECK: scf.for
// CHECK:   scf.if
// CHECK:     %[[TURN:.*]] = scf.for
// CHECK:       arith.cmpi slt
// CHECK:       tt.dot {{.*}} -> tensor<64x8xf32>
// CHECK:     tt.num_stages = 1
// CHECK:     arith.select {{.*}}, %[[TURN]], {{.*}} tensor<64x8xf32>
tt.func public @own_ends(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %id = tt.get_program_id x : i32
  %end = arith.addi %id, %n : i32
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %end step %c1 iter_args(%old = %zeros) -> tensor<16x8xf32> : i32 {
    %next = tt.addptr %b, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %keeps = arith.cmpi slt, %i, %id : i32
    %mask = tt.splat %keeps : i1 -> tensor<8x8xi1>
    %right = tt.load %tile, %mask : tensor<8x8x!tt.ptr<f16>>
    // expected-remark @below {{4 programs along axis 0 are merged, so that a dot of 16 rows has 64}}
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

// Neighbours may have different keys, so each keeps its block.

// CHECK-LABEL: @keys
// CHECK-SAME: !tt.ptr<f32>, %{{[a-z0-9]+}}: i32)
// CHECK-COUNT-2: arith.divsi %{{.*}}, %arg3
// CHECK: tt.dot {{.*}} -> tensor<64x8xf32>
// CHECK-NOT: scf.for
// CHECK: scf.if
// CHECK: tt.dot {{.*}} -> tensor<32x8xf32>
tt.func public @keys(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<32x8xf32>
  %id = tt.get_program_id x : i32
  %sequence = arith.divsi %id, %n : i32
  %keys = tt.addptr %b, %sequence : !tt.ptr<f16>, i32
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<32x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<32x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zeros) -> tensor<32x8xf32> : i32 {
    %next = tt.addptr %keys, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
    // expected-remark @below {{2 programs along axis 0 are merged, so that a dot of 32 rows has 64}}
    %new = tt.dot %left, %right, %old : tensor<32x8xf16> * tensor<8x8xf16> -> tensor<32x8xf32>
    scf.yield %new : tensor<32x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<32x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<32x8x!tt.ptr<f32>>
  tt.return
}
