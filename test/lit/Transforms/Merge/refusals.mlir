// RUN: anytile-opt %s --anytile-merge-programs --split-input-file --verify-diagnostics | FileCheck %s
// CHECK-NOT: tensor<64x

tt.func public @own_tiles(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %id = tt.get_program_id x : i32
  %mine = tt.addptr %b, %id : !tt.ptr<f16>, i32
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zeros) -> tensor<16x8xf32> : i32 {
    %next = tt.addptr %mine, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
    // expected-remark @below {{programs are not merged: neighbours are not seen to share a loop's tiles}}
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @four_rows(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<4x8xf32>
  %id = tt.get_program_id x : i32
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<4x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<4x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zeros) -> tensor<4x8xf32> : i32 {
    %next = tt.addptr %b, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
    // expected-remark @below {{programs are not merged: such a dot is not known to gain}}
    %new = tt.dot %left, %right, %old : tensor<4x8xf16> * tensor<8x8xf16> -> tensor<4x8xf32>
    scf.yield %new : tensor<4x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<4x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<4x8x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @shifted_key(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %id = tt.get_program_id x : i32
  %sequence = arith.shrsi %id, %n : i32
  %keys = tt.addptr %b, %sequence : !tt.ptr<f16>, i32
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zeros) -> tensor<16x8xf32> : i32 {
    %next = tt.addptr %keys, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
    // expected-remark @below {{programs are not merged: a launch does not show how many of its programs share their tiles}}
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @turned_rows(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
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
    // expected-remark @below {{programs are not merged: it combines or moves the rows of a dot}}
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  %turned = tt.reshape %sum : tensor<16x8xf32> -> tensor<8x16xf32>
  %back = tt.trans %turned {order = array<i32: 1, 0>} : tensor<8x16xf32> -> tensor<16x8xf32>
  tt.store %places, %back : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @load_after_store(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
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
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<16x8x!tt.ptr<f32>>
  // expected-remark @below {{programs are not merged: this load is volatile, or may follow a store}}
  %again = tt.load %places : tensor<16x8x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @prints(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x8xf32>
  %id = tt.get_program_id x : i32
  // expected-remark @below {{programs are not merged: this print must run once in each program}}
  tt.print "id" {hex = false, isSigned = array<i32: 1>} : %id : i32
  %own = tt.addptr %a, %id : !tt.ptr<f16>, i32
  %rows = tt.splat %own : !tt.ptr<f16> -> tensor<16x8x!tt.ptr<f16>>
  %left = tt.load %rows : tensor<16x8x!tt.ptr<f16>>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %zeros) -> tensor<16x8xf32> : i32 {
    %next = tt.addptr %b, %i : !tt.ptr<f16>, i32
    %tile = tt.splat %next : !tt.ptr<f16> -> tensor<8x8x!tt.ptr<f16>>
    %right = tt.load %tile : tensor<8x8x!tt.ptr<f16>>
    %new = tt.dot %left, %right, %old : tensor<16x8xf16> * tensor<8x8xf16> -> tensor<16x8xf32>
    scf.yield %new : tensor<16x8xf32>
  }
  %place = tt.addptr %out, %id : !tt.ptr<f32>, i32
  %places = tt.splat %place : !tt.ptr<f32> -> tensor<16x8x!tt.ptr<f32>>
  tt.store %places, %sum : tensor<16x8x!tt.ptr<f32>>
  tt.return
}
