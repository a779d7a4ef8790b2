// RUN: anytile-opt %s --anytile-specialise=divisors=0:6 --split-input-file --verify-diagnostics

// expected-error @below {{a divisor is a power of two below 2^31, not 6}}
tt.func public @kernel(%x: i32) {
  tt.return
}
