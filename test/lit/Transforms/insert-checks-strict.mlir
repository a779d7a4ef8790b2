// RUN: anytile-opt %s --anytile-insert-checks=strict | FileCheck %s

// A load is blamed for unwritten memory, and the store that uses it is refused. A hint becomes an assertion.

// CHECK-LABEL: @strict
// CHECK: tt.load
// CHECK: "anytile_finish_access"
// CHECK: scf.if
// CHECK: "anytile_is_unwritten"
// CHECK: "anytile_accuse"
// CHECK: tt.assert {{.*}} "the value is used here"
// CHECK: "anytile_is_mapped"
// CHECK: tt.store
// CHECK: "anytile_finish_access"
// CHECK: tt.assert {{.*}} "tl.multiple_of promises a multiple of 16, which is false"
tt.func public @strict(%table: !tt.ptr<i64>, %x: i32) {
  %address = tt.load %table : !tt.ptr<i64>
  %p = tt.int_to_ptr %address : i64 -> !tt.ptr<i32>
  tt.store %p, %x : !tt.ptr<i32>
  %twice = arith.addi %x, %x {tt.divisibility = dense<16> : tensor<1xi32>} : i32
  tt.return
}
