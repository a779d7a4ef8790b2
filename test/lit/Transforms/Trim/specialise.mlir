// RUN: anytile-opt %s --anytile-specialise='values=1:80 divisors=2:8' | FileCheck %s

// CHECK-LABEL: @kernel
// CHECK-SAME: %arg1: i32, %arg2: i32 {tt.divisibility = 8 : i32})
// CHECK: %[[KNOWN:.*]] = arith.constant 80 : i32
// CHECK: arith.addi %[[KNOWN]], %arg2
tt.func public @kernel(%out: !tt.ptr<i32>, %width: i32, %pitch: i32) {
  %sum = arith.addi %width, %pitch : i32
  tt.store %out, %sum : !tt.ptr<i32>
  tt.return
}
