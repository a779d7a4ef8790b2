#include "Runtime/OpenCl/Copies.h"
#include "Runtime/OpenCl/Description.h"

#include <gtest/gtest.h>

using namespace anytile;
using namespace anytile::opencl;

static Description usable(const std::string &more, std::vector<size_t> sizes) {
  Description device;
  device.extensions =
      "cl_khr_fp16 cl_khr_subgroup_shuffle cl_khr_int64_base_atomics "
      "cl_khr_int64_extended_atomics " +
      more;
  device.spirvVersions = "SPIR-V_1.3 SPIR-V_1.2";
  device.subGroupSizes = std::move(sizes);
  device.localBytes = 65'536;
  device.hasVirtualMemory = true;
  return device;
}

TEST(OpenCl, AProblemNamesAllThatIsLacking) {
  Description device = usable("", {16});
  EXPECT_EQ(device.problem(), "");
  device.spirvVersions = "SPIR-V_1.2";
  device.subGroupSizes = {32};
  device.localBytes = 49'152;
  EXPECT_EQ(device.problem(),
            "it lacks SPIR-V 1.3, sub-groups of 16, 64 KiB of local memory");
}

TEST(OpenCl, DpasNeedsSixteenLanesToBeTheFewest) {
  std::string dpas = "cl_intel_subgroup_matrix_multiply_accumulate";
  EXPECT_TRUE(usable(dpas, {16, 32}).hasDpas());
  EXPECT_FALSE(usable(dpas, {8, 16, 32}).hasDpas());
  EXPECT_FALSE(usable(dpas, {16, 32}).hasTf32());
  EXPECT_TRUE(usable(dpas + " " + dpas + "_tf32", {16, 32}).hasTf32());
  EXPECT_FALSE(usable(dpas + "_tf32", {16, 32}).hasDpas());
}

TEST(OpenCl, FloatAtomicsMustCoverEveryFloatOfTheDevice) {
  for (bool hasDoubles : {false, true}) {
    Description device = usable(hasDoubles ? "cl_khr_fp64" : "", {16});
    EXPECT_FALSE(device.hasFloatAtomics());
    device.addsSingles = true;
    EXPECT_EQ(device.hasFloatAtomics(), !hasDoubles);
  }
}

TEST(OpenCl, ArraysThatMeetShareACopy) {
  std::vector<Extent> expected = {{10, 50}, {60, 60}, {70, 90}};
  EXPECT_EQ(
      joinExtents({{70, 90}, {30, 50}, {60, 60}, {10, 30}, {75, 80}, {12, 12}}),
      expected);
}

TEST(OpenCl, OnlyChangedBytesComeBack) {
  std::vector<char> before(700, 'a'), after = before, host(700, 'x'),
                                      expected = host;
  for (size_t at : {0, 255, 256, 699})
    after[at] = expected[at] = 'b';
  writeChanges(before, after, host.data());
  EXPECT_EQ(host, expected);
}
