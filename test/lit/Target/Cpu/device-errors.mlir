// RUN: anytile-opt %s --anytile-cpu-emit=device=sm90 --split-input-file --verify-diagnostics

// expected-error @below {{sm90 is not a 64-bit processor that LLVM knows}}
module {
}
