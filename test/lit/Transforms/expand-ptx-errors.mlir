// RUN: anytile-opt %s --anytile-expand-ptx --split-input-file --verify-diagnostics

tt.func public @kernel(%x: i32) {
  // expected-error @below {{the PTX instruction 'ld.global.u32' runs only on an NVIDIA GPU}}
  %y = tt.elementwise_inline_asm "ld.global.u32 $0, [$1];" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{the PTX instruction 'add.cc.u32' runs only on an NVIDIA GPU}}
  %y = tt.elementwise_inline_asm "add.cc.u32 $0, $1, $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{the PTX register '%smid' exists only on an NVIDIA GPU}}
  %y = tt.elementwise_inline_asm "mov.u32 $0, %smid;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{the PTX register 't' is not declared}}
  %y = tt.elementwise_inline_asm "mov.u32 $0, t;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{this PTX has no operand $2}}
  %y = tt.elementwise_inline_asm "mov.u32 $0, $2;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{the PTX label 'again:' runs only on an NVIDIA GPU}}
  %y = tt.elementwise_inline_asm "again: mov.u32 $0, $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{this PTX cannot be read, at '$1;'}}
  %y = tt.elementwise_inline_asm "mov.u32 $0 $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{a PTX register of type '.b128' runs only on an NVIDIA GPU}}
  %y = tt.elementwise_inline_asm ".reg .b128 t;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{this PTX declares too many registers}}
  %y = tt.elementwise_inline_asm ".reg .b32 t<100000>;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{the PTX constraint 'q' runs only on an NVIDIA GPU}}
  %y = tt.elementwise_inline_asm "" {constraints = "=r,q", packed_element = 1 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i32) {
  // expected-error @below {{this PTX has 2 constraints, and its operands need 4 registers}}
  %y = tt.elementwise_inline_asm "" {constraints = "=r,r", packed_element = 2 : i32, pure = true} %x : i32 -> i32
  tt.return
}

// -----

tt.func public @kernel(%x: i8) {
  // expected-error @below {{elements of 'i8' cannot be packed 3 at a time}}
  %y = tt.elementwise_inline_asm "" {constraints = "=r,r", packed_element = 3 : i32, pure = true} %x : i8 -> i8
  tt.return
}
