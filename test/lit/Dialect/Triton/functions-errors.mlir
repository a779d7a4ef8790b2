// RUN: anytile-opt %s --split-input-file --verify-diagnostics

tt.func public @undefined() {
  // expected-error @below {{calls @missing, which is not defined}}
  tt.call @missing() : () -> ()
  tt.return
}

// -----

tt.func private @callee(%x: i32) {
  tt.return
}
tt.func public @wrong_argument(%x: f32) {
  // expected-error @below {{does not match the type of its callee}}
  tt.call @callee(%x) : (f32) -> ()
  tt.return
}

// -----

tt.func public @wrong_result(%x: f32) -> i32 {
  // expected-error @below {{does not match the result types of its function}}
  tt.return %x : f32
}

// -----

tt.func public @print(%x: i32) {
  // expected-error @below {{needs a signedness for each operand}}
  tt.print "x" {hex = false, isSigned = array<i32>} : %x : i32
  tt.return
}
