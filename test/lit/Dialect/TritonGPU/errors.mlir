// RUN: anytile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{the type ttg.token is not supported}}
tt.func public @token(%x: !ttg.token) {
  tt.return
}
