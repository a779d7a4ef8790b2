// RUN: anytile-opt %s --anytile-hopper-stage=device=sm80 --split-input-file --verify-diagnostics

// expected-error @below {{the device sm80 has no wgmma}}
tt.func public @kernel() {
  tt.return
}
