// RUN: anytile-opt %s --anytile-export-linalg | FileCheck %s --implicit-check-not=tt.
// RUN: anytile-opt %s --anytile-export-linalg | mlir-opt | FileCheck %s

// A constant mask leaves one fill of the rest, and one copy. The grid's sizes come before the program's ids.

// CHECK-LABEL: func.func @head(
// CHECK-SAME: %[[P:[a-z0-9_]+]]: memref<*xf32>, %{{[a-z0-9_]+}}: i32, %{{[a-z0-9_]+}}: i32, %{{[a-z0-9_]+}}: i32, %[[X:[a-z0-9_]+]]: i32, %{{[a-z0-9_]+}}: i32, %{{[a-z0-9_]+}}: i32)
// CHECK: linalg.fill {{.*}} memref<2xf32, strided<[1], offset: 5>>
// CHECK: %[[VIEW:[a-z0-9_]+]] = memref.reinterpret_cast %[[P]] {{.*}} sizes: [5], strides: [1]
// CHECK: memref.copy %[[VIEW]]
// CHECK: arith.index_cast %[[X]]
// CHECK: bufferization.materialize_in_destination
tt.func public @head(%p: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 7 : i32} : tensor<7xi32>
  %five = arith.constant dense<5> : tensor<7xi32>
  %mask = arith.cmpi slt, %i, %five : tensor<7xi32>
  %base = tt.splat %p : !tt.ptr<f32> -> tensor<7x!tt.ptr<f32>>
  %from = tt.addptr %base, %i : tensor<7x!tt.ptr<f32>>, tensor<7xi32>
  %tile = tt.load %from, %mask : tensor<7x!tt.ptr<f32>>
  %x = tt.get_program_id x : i32
  %shift = tt.splat %x : i32 -> tensor<7xi32>
  %to = tt.addptr %from, %shift : tensor<7x!tt.ptr<f32>>, tensor<7xi32>
  tt.store %to, %tile : tensor<7x!tt.ptr<f32>>
  tt.return
}
