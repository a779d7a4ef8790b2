// RUN: anytile-opt %s --split-input-file --anytile-split-off-few-rows --anytile-trim | FileCheck %s

// The rows from `%first` on are stored while they are below 3. Unless `%first` is negative, that is 3 at most.

// CHECK-LABEL: @three_rows
// CHECK: scf.if
// CHECK: tt.dot {{.*}} -> tensor<3x8xf32>
// CHECK: } else {
// CHECK: tt.dot {{.*}} -> tensor<16x8xf32>
tt.func public @three_rows(%out: !tt.ptr<f32>, %first: i32, %rounds: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %left = arith.constant dense<1.0> : tensor<16x4xf32>
  %right = arith.constant dense<2.0> : tensor<4x8xf32>
  %start = arith.constant dense<0.0> : tensor<16x8xf32>
  %total = scf.for %round = %zero to %rounds step %one iter_args(%sum = %start) -> tensor<16x8xf32> : i32 {
    %next = tt.dot %left, %right, %sum : tensor<16x4xf32> * tensor<4x8xf32> -> tensor<16x8xf32>
    scf.yield %next : tensor<16x8xf32>
  }
  %steps = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %firsts = tt.splat %first : i32 -> tensor<16xi32>
  %rows = arith.addi %firsts, %steps : tensor<16xi32>
  %three = arith.constant dense<3> : tensor<16xi32>
  %inside = arith.cmpi slt, %rows, %three : tensor<16xi32>
  %column = tt.expand_dims %inside {axis = 1 : i32} : tensor<16xi1> -> tensor<16x1xi1>
  %mask = tt.broadcast %column : tensor<16x1xi1> -> tensor<16x8xi1>
  %p = tt.splat %out : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %p, %total, %mask : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

// A mask in memory gets several versions, and the last is told how many rows are live.

// CHECK-LABEL: @loaded_mask
// CHECK: tt.load {{.*}} : tensor<32x!tt.ptr<i32>>
// CHECK: %[[LIVE:.*]] = "tt.reduce"
// CHECK: tt.dot {{.*}} -> tensor<1x8xf32>
// CHECK: tt.dot {{.*}} -> tensor<4x8xf32>
// CHECK: tt.dot {{.*}} -> tensor<8x8xf32>
// CHECK: tt.dot {{.*}} -> tensor<16x8xf32>
// CHECK: tile.live_rows %[[LIVE]]
// CHECK: tt.dot {{.*}} {tile.has_dead_rows} {{.*}} -> tensor<32x8xf32>
tt.func public @loaded_mask(%out: !tt.ptr<f32>, %table: !tt.ptr<i32>, %rounds: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %left = arith.constant dense<1.0> : tensor<32x4xf32>
  %right = arith.constant dense<2.0> : tensor<4x8xf32>
  %start = arith.constant dense<0.0> : tensor<32x8xf32>
  %steps = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
  %firsts = tt.splat %table : !tt.ptr<i32> -> tensor<32x!tt.ptr<i32>>
  %places = tt.addptr %firsts, %steps : tensor<32x!tt.ptr<i32>>, tensor<32xi32>
  %tokens = tt.load %places : tensor<32x!tt.ptr<i32>>
  %count = arith.constant dense<100> : tensor<32xi32>
  %inside = arith.cmpi slt, %tokens, %count : tensor<32xi32>
  %total = scf.for %round = %zero to %rounds step %one iter_args(%sum = %start) -> tensor<32x8xf32> : i32 {
    %next = tt.dot %left, %right, %sum : tensor<32x4xf32> * tensor<4x8xf32> -> tensor<32x8xf32>
    scf.yield %next : tensor<32x8xf32>
  }
  %column = tt.expand_dims %inside {axis = 1 : i32} : tensor<32xi1> -> tensor<32x1xi1>
  %mask = tt.broadcast %column : tensor<32x1xi1> -> tensor<32x8xi1>
  %p = tt.splat %out : !tt.ptr<f32> -> tensor<32x8x!tt.ptr<f32>>
  tt.store %p, %total, %mask : tensor<32x8x!tt.ptr<f32>>
  tt.return
}
