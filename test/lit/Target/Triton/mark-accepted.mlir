// RUN: anytile-opt %s --anytile-mark-accepted --split-input-file | FileCheck %s

// CHECK: module attributes {tile.is_accepted} {
// CHECK-NEXT: @even
tt.func public @even(%x: tensor<8xf32>) {
  tt.return
}

// -----

// CHECK: module {
// CHECK-NEXT: @odd
module attributes {tile.is_accepted} {
  tt.func public @odd(%x: tensor<6xf32>) {
    tt.return
  }
}
