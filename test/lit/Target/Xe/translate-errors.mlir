// RUN: anytile-opt %s --anytile-xe-translate --split-input-file --verify-diagnostics

// expected-error @below {{--anytile-xe-translate takes the code of one work-item: run --anytile-xe-lower-to-threads first}}
module {
  tt.func public @tiles() {
    tt.return
  }
}

// -----

// expected-error @below {{LLVM cannot write this kernel as SPIR-V: }}
module {
  llvm.func spir_kernelcc @too_wide(%p: !llvm.ptr<1>, %x: i128) {
    llvm.store %x, %p : i128, !llvm.ptr<1>
    llvm.return
  }
}
