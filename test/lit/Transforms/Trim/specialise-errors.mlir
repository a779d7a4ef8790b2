// RUN: anytile-opt %s --anytile-specialise=divisors=1:6,2 --split-input-file --verify-diagnostics

// expected-error @below {{the kernel has no such argument: 1}}
tt.func public @one_argument(%x: i32) {
  tt.return
}

// -----

// expected-error @below {{expected a pair such as 2:80, not 2}}
tt.func public @two_arguments(%x: i32, %y: i32) {
  tt.return
}
