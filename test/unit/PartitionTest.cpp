#include "Transforms/Legalize/Partition.h"

#include <gtest/gtest.h>

using namespace anytile;
using namespace anytile::legalize;

TEST(Partition, SplitsLargestFirst) {
  EXPECT_EQ(splitAxis(96, 2), (Partition{{0, 64, 64}, {64, 32, 32}}));
  EXPECT_EQ(splitAxis(7, 3), (Partition{{0, 4, 4}, {4, 2, 2}, {6, 1, 1}}));
}

TEST(Partition, PadsTheLastPieceUpToTheLeastSize) {
  EXPECT_EQ(splitAxis(72, 2, 16), (Partition{{0, 64, 64}, {64, 16, 8}}));
  EXPECT_EQ(splitAxis(80, 2, 32), (Partition{{0, 64, 64}, {64, 32, 16}}));
  EXPECT_EQ(padAxis(6, 16), (Partition{{0, 16, 6}}));
}

TEST(Partition, CoversEveryElementOnceWithPowersOfTwo) {
  for (int64_t extent = 1; extent < 300; ++extent)
    for (int64_t count : {int64_t{1}, int64_t{2}, int64_t{3}, kExactly}) {
      Partition partition = splitAxis(extent, count);
      EXPECT_LE(std::ssize(partition), count);
      int64_t next = 0;
      for (const Piece &piece : partition) {
        EXPECT_EQ(piece.start, next);
        EXPECT_TRUE(llvm::isPowerOf2_64(piece.size));
        next += piece.used;
      }
      EXPECT_EQ(next, extent);
      EXPECT_TRUE(count < kExactly || sizeOf(partition) == extent);
    }
}

TEST(Partition, ListsCellsInRowMajorOrder) {
  SmallVector<Cell> cells = cellsOf(tilePartitionFor({3, 12}, 2));
  ASSERT_EQ(cells.size(), 4U);
  EXPECT_EQ(cells[1].shape, (Shape{2, 4}));
  EXPECT_EQ(cells[2].index, (Shape{1, 0}));
  EXPECT_EQ(cellsOf({}).size(), 1U);
}
