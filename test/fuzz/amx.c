// Stand-ins for AMX's instructions, as Intel's manual describes them. Each
// aborts where the processor would fault.

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { kTiles = 8, kMaxRows = 16, kMaxBytes = 64 };

typedef struct {
  int rows, bytes;
  union {
    int8_t bytes[kMaxBytes];
    uint16_t halves[kMaxBytes / 2];
    uint32_t words[kMaxBytes / 4];
    float singles[kMaxBytes / 4];
  } row[kMaxRows];
} Tile;

static Tile tiles[kTiles];

static void require(int holds) {
  if (!holds)
    abort();
}

static Tile *tileAt(uint8_t number) {
  require(number < kTiles && tiles[number].rows > 0);
  return &tiles[number];
}

static void requireProduct(const Tile *sum, const Tile *left,
                           const Tile *right) {
  require(sum != left && sum != right && left != right &&
          sum->rows == left->rows && sum->bytes == right->bytes &&
          left->bytes == 4 * right->rows);
}

static float flush(float x) {
  return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x;
}

static float widen(uint16_t half) {
  union {
    uint32_t bits;
    float single;
  } wide = {.bits = (uint32_t)half << 16};
  return flush(wide.single);
}

// Compiled code calls these.
// NOLINTBEGIN(*-internal-linkage,*.insecureAPI.*)
void tilerelease(void) { memset(tiles, 0, sizeof(tiles)); }

void ldtilecfg(const uint8_t *configuration) {
  tilerelease();
  require(configuration[0] == 1);
  for (int at = 1; at < 64; ++at)
    if (at < 16 || (at >= 32 && at < 48) || at >= 56)
      require(configuration[at] == 0);
  for (int number = 0; number < kTiles; ++number) {
    Tile *tile = &tiles[number];
    tile->bytes =
        configuration[16 + 2 * number] | configuration[17 + 2 * number] << 8;
    tile->rows = configuration[48 + number];
    require(tile->bytes <= kMaxBytes && tile->rows <= kMaxRows);
  }
}

void tilezero(uint8_t number) {
  memset(tileAt(number)->row, 0, sizeof(tiles->row));
}

void tileloadd64(uint8_t number, const char *base, int64_t pitch) {
  Tile *tile = tileAt(number);
  for (int row = 0; row < tile->rows; ++row)
    memcpy(&tile->row[row], base + row * pitch, tile->bytes);
}

void tilestored64(uint8_t number, char *base, int64_t pitch) {
  const Tile *tile = tileAt(number);
  for (int row = 0; row < tile->rows; ++row)
    memcpy(base + row * pitch, &tile->row[row], tile->bytes);
}

void tdpbssd(uint8_t into, uint8_t first, uint8_t second) {
  Tile *sum = tileAt(into), *left = tileAt(first), *right = tileAt(second);
  requireProduct(sum, left, right);
  for (int m = 0; m < sum->rows; ++m)
    for (int n = 0; n < sum->bytes / 4; ++n)
      for (int k = 0; k < left->bytes; ++k)
        sum->row[m].words[n] +=
            left->row[m].bytes[k] * right->row[k / 4].bytes[4 * n + k % 4];
}

void tdpbf16ps(uint8_t into, uint8_t first, uint8_t second) {
  Tile *sum = tileAt(into), *left = tileAt(first), *right = tileAt(second);
  requireProduct(sum, left, right);
  for (int m = 0; m < sum->rows; ++m)
    for (int n = 0; n < sum->bytes / 4; ++n) {
      float evenAndOdd[2] = {0, 0};
      for (int k = 0; k < left->bytes / 2; ++k)
        evenAndOdd[k % 2] = flush(fmaf(
            widen(left->row[m].halves[k]),
            widen(right->row[k / 2].halves[2 * n + k % 2]), evenAndOdd[k % 2]));
      float *result = &sum->row[m].singles[n];
      *result = flush(flush(*result) + flush(evenAndOdd[0] + evenAndOdd[1]));
    }
}
// NOLINTEND(*-internal-linkage,*.insecureAPI.*)
