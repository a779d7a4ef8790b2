// RUN: anytile-opt %s --anytile-legalize-shapes | FileCheck %s

// Modules that follow one another become one, and each call keeps its callee.

// CHECK: tt.func private @[[FIRST:.*]]()
// CHECK: tt.call @[[FIRST]]()
// CHECK: tt.func private @[[SECOND:.*]](%arg0: i32)
// CHECK: tt.call @[[SECOND]](%arg0)
module {
  tt.func private @helper() {
    tt.return
  }
  tt.func public @kernel() {
    tt.call @helper() : () -> ()
    tt.return
  }
}
module {
  tt.func private @helper(%x: i32) {
    tt.return
  }
  tt.func public @kernel(%x: i32) {
    tt.call @helper(%x) : (i32) -> ()
    tt.return
  }
}
