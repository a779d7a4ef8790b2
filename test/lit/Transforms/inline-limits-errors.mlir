// RUN: %python %S/Inputs/calls.py 301 0 | not anytile-opt --anytile-inline 2>&1 | FileCheck %s --check-prefix=CALLS
// RUN: %python %S/Inputs/calls.py 3 101 | not anytile-opt --anytile-inline 2>&1 | FileCheck %s --check-prefix=NESTING

// CALLS: error: the kernel is too large once its calls are inlined
// NESTING: error: control flow is nested more than 300 deep
