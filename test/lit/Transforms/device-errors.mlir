// RUN: anytile-opt %s --anytile-legalize-shapes=device=abacus --split-input-file --verify-diagnostics

// expected-error @below {{unknown device 'abacus': use }}
module {
}
