// RUN: anytile-opt %S/Inputs/matmul.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=persist=1' \
// RUN:   --anytile-hopper-order-programs | FileCheck %s --check-prefix=PERSIST
// RUN: anytile-opt %S/Inputs/attention.ttir --anytile-prepare --anytile-hopper-stage \
// RUN:   --anytile-hopper-schedule='forced=true overrides=persist=0,longest_first=1' \
// RUN:   --anytile-hopper-order-programs | FileCheck %s --check-prefix=LONGEST

// The true grid becomes three arguments, and each block loops over programs.

// PERSIST: @matmul({{.*}}!sm90.tensor_map, %{{[^ ]*}}: i32, %{{[^ ]*}}: i32, %{{[^ ]*}}: i32)
// PERSIST-DAG: %[[BLOCK:.*]] = tt.get_program_id x
// PERSIST-DAG: %[[BLOCKS:.*]] = tt.get_num_programs x
// PERSIST: scf.for %{{.*}} = %[[BLOCK]] to %{{.*}} step %[[BLOCKS]]

// The program's id, which is the length of its loop, counts from either end of the grid, by its band.

// LONGEST: %[[PROGRAMS:.*]] = tt.get_num_programs x
// LONGEST: %[[LAST:.*]] = arith.subi %[[PROGRAMS]], %c1
// LONGEST: %[[MIRRORED:.*]] = arith.subi %[[LAST]], %[[PLACE:.*]] :
// LONGEST: %[[ID:.*]] = arith.select %{{.*}}, %[[MIRRORED]], %[[PLACE]]
// LONGEST: scf.for %{{.*}} = %{{.*}} to %[[ID]]
