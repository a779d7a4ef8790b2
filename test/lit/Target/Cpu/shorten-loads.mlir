// RUN: anytile-opt %s --anytile-cpu-shorten-loads | FileCheck %s

// CHECK-LABEL: @pairs
// CHECK: %[[SHORT:.*]] = tt.load %{{.*}} : tensor<16x!tt.ptr<i8>>
// CHECK: tt.expand_dims %[[SHORT]]
// CHECK: tt.reshape %{{.*}} : tensor<16x2xi8> -> tensor<32xi8>
tt.func public @pairs(%weights: !tt.ptr<i8>) -> tensor<32xi8> {
  %two = arith.constant dense<2> : tensor<32xi32>
  %k = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
  %half = arith.divsi %k, %two : tensor<32xi32>
  %base = tt.splat %weights : !tt.ptr<i8> -> tensor<32x!tt.ptr<i8>>
  %p = tt.addptr %base, %half : tensor<32x!tt.ptr<i8>>, tensor<32xi32>
  %x = tt.load %p : tensor<32x!tt.ptr<i8>>
  tt.return %x : tensor<32xi8>
}

// A start that may be odd or negative splits the pairs.

// CHECK-LABEL: @any_start
// CHECK: tt.load %{{.*}} : tensor<32x!tt.ptr<i8>>
tt.func public @any_start(%weights: !tt.ptr<i8>, %start: i32) -> tensor<32xi8> {
  %two = arith.constant dense<2> : tensor<32xi32>
  %steps = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
  %starts = tt.splat %start : i32 -> tensor<32xi32>
  %k = arith.addi %starts, %steps : tensor<32xi32>
  %half = arith.divsi %k, %two : tensor<32xi32>
  %base = tt.splat %weights : !tt.ptr<i8> -> tensor<32x!tt.ptr<i8>>
  %p = tt.addptr %base, %half : tensor<32x!tt.ptr<i8>>, tensor<32xi32>
  %x = tt.load %p : tensor<32x!tt.ptr<i8>>
  tt.return %x : tensor<32xi8>
}
