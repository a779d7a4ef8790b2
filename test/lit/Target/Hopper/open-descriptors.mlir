// RUN: anytile-opt %s --anytile-hopper-open-descriptors --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @opened(%arg0: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %arg1: i32
// CHECK: %[[ONE:.*]] = arith.constant 1 : i64
// CHECK: %[[MADE:.*]] = tt.make_tensor_descriptor %arg0, [%arg1, %arg2], [%arg3, %[[ONE]]]
// CHECK: tt.descriptor_load %[[MADE]]
tt.func public @opened(%in: !tt.tensordesc<tensor<64x32xf16>>, %rows: i32, %columns: i32, %pitch: i64, %step: i64) {
  %tile = tt.descriptor_load %in[%rows, %columns] : !tt.tensordesc<tensor<64x32xf16>> -> tensor<64x32xf16>
  tt.return
}

// -----

// expected-error @below {{a descriptor must be followed by its shape and its strides}}
tt.func public @bare(%in: !tt.tensordesc<tensor<64x32xf16>>) {
  tt.return
}
