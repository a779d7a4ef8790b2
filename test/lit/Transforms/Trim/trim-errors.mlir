// RUN: anytile-opt %s --anytile-trim=granule=0 --split-input-file --verify-diagnostics

// expected-error @below {{a granule is from 1 to 1048576}}
module {
}
