// RUN: anytile-opt %s --anytile-inline | FileCheck %s --implicit-check-not=tt.call --implicit-check-not=private
// RUN: anytile-opt %s --anytile-inline=keep-noinline=true | FileCheck %s --check-prefix=KEEP

// An early return becomes an `if`, and the callee goes once it is inlined.

// CHECK-LABEL: @kernel
// CHECK-NOT: cf.cond_br
// CHECK: scf.if %arg2
// CHECK: %[[TWICE:.*]] = arith.addi %arg1, %arg1
// CHECK: tt.store %arg0, %[[TWICE]]

// KEEP: tt.func private @twice
// KEEP: tt.call @twice(%arg1)
tt.func private @twice(%x: i32) -> i32 attributes {noinline = true} {
  %y = arith.addi %x, %x : i32
  tt.return %y : i32
}
tt.func public @kernel(%out: !tt.ptr<i32>, %x: i32, %stop: i1) {
  cf.cond_br %stop, ^early, ^late
^early:
  tt.return
^late:
  %y = tt.call @twice(%x) : (i32) -> i32
  tt.store %out, %y : !tt.ptr<i32>
  tt.return
}
