// RUN: anytile-opt %S/Inputs/matmul.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   | FileCheck %s --implicit-check-not=tt.load --implicit-check-not=tt.dot --implicit-check-not=tt.store

// Each operand gets a tensor map and a ring, and the product reads their slots.

// CHECK-LABEL: @matmul
// CHECK-SAME: %arg4: !sm90.tensor_map, %arg5: !sm90.tensor_map
// CHECK-SAME: sm90.host
// CHECK-DAG: %[[AS:.*]] = sm90.ring tensor<128x64xf16>
// CHECK-DAG: %[[BS:.*]] = sm90.ring tensor<64x64xf16>
// CHECK: scf.for
// CHECK: sm90.copy_box %arg4[{{.*}}] into %[[AS]]
// CHECK: %[[A:.*]] = sm90.wait %[[AS]]
// CHECK: sm90.copy_box %arg5[{{.*}}] into %[[BS]]
// CHECK: %[[B:.*]] = sm90.wait %[[BS]]
// CHECK: sm90.mma %[[A]], %[[B]]
// CHECK: sm90.store_box
