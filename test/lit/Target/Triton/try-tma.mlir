// RUN: anytile-opt %s --anytile-try-tma | FileCheck %s --check-prefix=RAISED
// RUN: anytile-opt %s --anytile-try-tma=device=sm80 | FileCheck %s --check-prefix=KEPT
// RUN: anytile-opt %s --anytile-try-tma=where-it-pays=true | FileCheck %s --check-prefix=KEPT

// RAISED-NOT: tt.get_program_id
// RAISED: tt.descriptor_load %arg2

// Where no load is raised, even an unused op stays.

// KEPT: tt.get_program_id
// KEPT: tt.load
tt.func public @box(%in: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: tensor<64x32x!tt.ptr<f16>>) {
  %unused = tt.get_program_id x : i32
  %flat = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %at = tt.reshape %flat : tensor<2048xi32> -> tensor<64x32xi32>
  %base = tt.splat %in : !tt.ptr<f16> -> tensor<64x32x!tt.ptr<f16>>
  %p = tt.addptr %base, %at : tensor<64x32x!tt.ptr<f16>>, tensor<64x32xi32>
  %x = tt.load %p : tensor<64x32x!tt.ptr<f16>>
  tt.store %out, %x : tensor<64x32x!tt.ptr<f16>>
  tt.return
}
