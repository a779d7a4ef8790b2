// RUN: anytile-opt %s --anytile-cpu-plan | FileCheck %s

// Every version of the tile has one buffer, and the row that is read has another.

// CHECK-LABEL: @update_under_if
// CHECK: tile.slice {{.*}} {cpu.plan = ["buffer at 2048"]}
// CHECK: tile.insert {{.*}} {cpu.plan = ["buffer at 0"]}
// CHECK: } {cpu.plan = ["buffer at 0"]}
// CHECK: } {cpu.plan = ["buffer at 0"]}
tt.func public @update_under_if(%out: !tt.ptr<i32>, %n: i64, %wanted: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %first = arith.constant dense<1> : tensor<32x16xi32>
  %last = scf.for %i = %zero to %n step %one iter_args(%x = %first) -> (tensor<32x16xi32>) : i64 {
    %is_wanted = arith.cmpi eq, %i, %wanted : i64
    %next = scf.if %is_wanted -> (tensor<32x16xi32>) {
      %row = tile.slice %x[%zero, %zero] by [1, 1] : tensor<32x16xi32> -> tensor<1x16xi32>
      %updated = tile.insert %row into %x[%i, %zero] by [1, 1] : tensor<1x16xi32> into tensor<32x16xi32>
      scf.yield %updated : tensor<32x16xi32>
    } else {
      scf.yield %x : tensor<32x16xi32>
    }
    scf.yield %next : tensor<32x16xi32>
  }
  %to = tt.splat %out : !tt.ptr<i32> -> tensor<32x16x!tt.ptr<i32>>
  tt.store %to, %last : tensor<32x16x!tt.ptr<i32>>
  tt.return
}
