// RUN: anytile-opt %s --anytile-check-interface --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: tt.func public @accepted(%arg0: !tt.ptr<f16>, %arg1: i32)
tt.func public @accepted(%p: !tt.ptr<f16>, %n: i32) {
  tt.return
}

// -----

// expected-error @below {{a kernel takes scalars and pointers, not 'tensor<8xf32>'}}
tt.func public @takes_a_tile(%x: tensor<8xf32>) {
  tt.return
}

// -----

tt.func public @first() {
  tt.return
}
// expected-error @below {{a second public function; mark all but the kernel private}}
tt.func public @second() {
  tt.return
}

// -----

// expected-error @below {{there is no kernel here: expected one public tt.func}}
module {
}
