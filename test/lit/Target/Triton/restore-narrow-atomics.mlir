// RUN: anytile-opt %s --anytile-restore-narrow-atomics | FileCheck %s

// CHECK-LABEL: @narrow
// CHECK: %[[X:.*]] = tt.atomic_load acquire, gpu, %arg0
// CHECK: tt.atomic_store release, gpu, %arg0, %[[X]]
tt.func public @narrow(%p: !tt.ptr<i16>) {
  %zero = arith.constant 0 : i16
  %x = tt.atomic_rmw or, acquire, gpu, %p, %zero : (!tt.ptr<i16>, i16) -> i16
  %old = tt.atomic_rmw exch, release, gpu, %p, %x : (!tt.ptr<i16>, i16) -> i16
  tt.return
}

// CHECK-LABEL: @wide
// CHECK-NEXT: tt.atomic_rmw exch
tt.func public @wide(%p: !tt.ptr<i32>, %x: i32) {
  %old = tt.atomic_rmw exch, release, gpu, %p, %x : (!tt.ptr<i32>, i32) -> i32
  tt.return
}
