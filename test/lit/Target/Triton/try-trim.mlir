// RUN: anytile-opt %s --anytile-try-trim --split-input-file | FileCheck %s

// CHECK-LABEL: @gains
// CHECK: tt.dot {{.*}} -> tensor<64x80xf32>
tt.func public @gains(%out: tensor<64x1x!tt.ptr<f32>>, %x: f16) {
  %a = tt.splat %x : f16 -> tensor<64x64xf16>
  %b = tt.splat %x : f16 -> tensor<64x128xf16>
  %c = arith.constant dense<0.0> : tensor<64x128xf32>
  %d = tt.dot %a, %b, %c : tensor<64x64xf16> * tensor<64x128xf16> -> tensor<64x128xf32>
  %j = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %row = tt.expand_dims %j {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
  %columns = tt.broadcast %row : tensor<1x128xi32> -> tensor<64x128xi32>
  %limit = arith.constant dense<80> : tensor<64x128xi32>
  %mask = arith.cmpi slt, %columns, %limit : tensor<64x128xi32>
  %rows = tt.broadcast %out : tensor<64x1x!tt.ptr<f32>> -> tensor<64x128x!tt.ptr<f32>>
  %p = tt.addptr %rows, %columns : tensor<64x128x!tt.ptr<f32>>, tensor<64x128xi32>
  tt.store %p, %d, %mask : tensor<64x128x!tt.ptr<f32>>
  tt.return
}

// -----

// With nothing to trim, even an unused op stays.

// CHECK-LABEL: @stays
// CHECK-NEXT: arith.negf
// CHECK: tt.dot {{.*}} -> tensor<64x128xf32>
tt.func public @stays(%out: tensor<64x1x!tt.ptr<f32>>, %x: f16) {
  %unused = arith.negf %x : f16
  %a = tt.splat %x : f16 -> tensor<64x64xf16>
  %b = tt.splat %x : f16 -> tensor<64x128xf16>
  %c = arith.constant dense<0.0> : tensor<64x128xf32>
  %d = tt.dot %a, %b, %c : tensor<64x64xf16> * tensor<64x128xf16> -> tensor<64x128xf32>
  %j = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %row = tt.expand_dims %j {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
  %columns = tt.broadcast %row : tensor<1x128xi32> -> tensor<64x128xi32>
  %limit = arith.constant dense<120> : tensor<64x128xi32>
  %mask = arith.cmpi slt, %columns, %limit : tensor<64x128xi32>
  %rows = tt.broadcast %out : tensor<64x1x!tt.ptr<f32>> -> tensor<64x128x!tt.ptr<f32>>
  %p = tt.addptr %rows, %columns : tensor<64x128x!tt.ptr<f32>>, tensor<64x128xi32>
  tt.store %p, %d, %mask : tensor<64x128x!tt.ptr<f32>>
  tt.return
}
