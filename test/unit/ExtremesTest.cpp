// A kernel's own constants must not overflow the compiler's arithmetic, which
// only a sanitized build sees for certain.

#include "Driver/Driver.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

using namespace anytile;

/// Reads the bytes at `op(range, number)`.
static std::string reader(StringRef op, int64_t number) {
  return llvm::formatv(R"(
    !offsets = tensor<32xi64>
    !pointers = tensor<32x!tt.ptr<i8>>
    tt.func public @read(%in: !tt.ptr<i8>, %out: !tt.ptr<i8>) {{
      %range = tt.make_range {{start = 0 : i32, end = 32 : i32} : tensor<32xi32>
      %elements = arith.extsi %range : tensor<32xi32> to !offsets
      %number = arith.constant dense<{1}> : !offsets
      %at = arith.{0} %elements, %number : !offsets
      %ins = tt.splat %in : !tt.ptr<i8> -> !pointers
      %outs = tt.splat %out : !tt.ptr<i8> -> !pointers
      %from = tt.addptr %ins, %at : !pointers, !offsets
      %to = tt.addptr %outs, %elements : !pointers, !offsets
      %bytes = tt.load %from : !pointers
      %twice = arith.addi %bytes, %bytes : tensor<32xi8>
      tt.store %to, %twice : !pointers
      tt.return
    })",
                       op, number);
}

TEST(Extremes, InAnAddressCompileForEveryTarget) {
  for (StringRef op : {"addi", "subi", "muli", "divsi", "remsi", "andi", "shli",
                       "shrsi", "maxsi"})
    for (int64_t number : {INT64_MIN, INT64_MIN + 1, INT64_MAX}) {
      std::string text = reader(op, number);
      SCOPED_TRACE(text);
      Source source{text, "extremes"};
      cuda::Settings forCuda{legalize::Policy::Auto, true,
                             cuda::Tma::WhereLegal};
      EXPECT_EQ(toString(compileForCpu(source, {}).takeError()), "");
      EXPECT_EQ(toString(rewriteForCuda(source, forCuda).takeError()), "");
      EXPECT_EQ(toString(exportToLinalg(source).takeError()), "");
      EXPECT_EQ(toString(emulate(source, {}).takeError()), "");
    }
}
