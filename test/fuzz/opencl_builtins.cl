// Stand-ins for the functions of cl_intel_subgroup_2d_block_io and cl_intel_subgroup_matrix_multiply_accumulate, for
// sub-groups of 16. They have the extensions' signatures, so a call that is mangled otherwise does not link.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define OVERLOAD __attribute__((overloadable))

enum Kind { kLoad, kTranspose, kStore };

// Moves a lane's share of some blocks that lie side by side. `size` is the bytes of an element.
// On a surface that breaks a rule, it loads junk and stores nothing.
static __attribute__((always_inline)) void move(enum Kind kind, int size, int rows, int columns, int blocks,
    global uchar *base, int width, int height, int pitch, int2 corner, private uchar *data) {
  bool isLegal = (ulong)base % 64 == 0 && width >= 64 && width % 4 == 0 && pitch >= width && pitch % 16 == 0 &&
                 height > 0 && max(width, height) <= 1 << 24 && corner.x * size % 4 == 0;
  int lane = get_sub_group_local_id(), share = max(rows * columns / 16, 1);
  // A block is read line by line, and dealt to the lanes in runs that divide a line among them.
  int line = kind == kTranspose ? rows : columns, run = max(line / 16, 1);
#pragma nounroll
  for (int byte = 0; byte < blocks * share * size; ++byte) {
    int block = byte / size / share, element = byte / size % share;
    int place = (element / run * 16 + lane) * run + element % run;
    int2 at = kind == kTranspose ? (int2)(place / line, place % line) : (int2)(place % line, place / line);
    long x = ((long)corner.x + block * columns + at.x) * size + byte % size, y = (long)corner.y + at.y;
    bool isInside = isLegal && at.y < rows && x >= 0 && x < width && y >= 0 && y < height;
    if (kind != kStore)
      data[byte] = isInside ? base[y * pitch + x] : isLegal ? 0 : 0x5A;
    else if (isInside)
      base[y * pitch + x] = data[byte];
  }
}

#define MESSAGE(rows, verb, kind, bits, columns, blocks, Word) \
  OVERLOAD void intel_sub_group_2d_block_##verb##_##bits##b_##rows##r##columns##x##blocks##c( \
      global void *base, int width, int height, int pitch, int2 corner, private Word *data) { \
    move(kind, bits / 8, rows, columns, blocks, base, width, height, pitch, corner, (private uchar *)data); \
  }
#define ROWS_1_TO_8(...) MESSAGE(1, __VA_ARGS__) MESSAGE(2, __VA_ARGS__) MESSAGE(4, __VA_ARGS__) MESSAGE(8, __VA_ARGS__)
#define ROWS_16_32(...) MESSAGE(16, __VA_ARGS__) MESSAGE(32, __VA_ARGS__)
#define ROWS_1_TO_32(...) ROWS_1_TO_8(__VA_ARGS__) ROWS_16_32(__VA_ARGS__)

ROWS_1_TO_32(read, kLoad, 8, 32, 1, ushort)
ROWS_1_TO_32(read, kLoad, 8, 32, 2, ushort)
MESSAGE(8, read, kLoad, 8, 16, 4, uchar)
ROWS_16_32(read, kLoad, 8, 16, 4, uchar)
ROWS_1_TO_32(read, kLoad, 16, 16, 1, ushort)
ROWS_1_TO_32(read, kLoad, 16, 16, 2, ushort)
ROWS_1_TO_32(read, kLoad, 32, 8, 1, uint)
ROWS_1_TO_32(read, kLoad, 32, 8, 2, uint)
ROWS_1_TO_32(read, kLoad, 32, 16, 1, uint)
// Packing a column's rows into words leaves its bytes in the same order.
MESSAGE(32, read_transform, kLoad, 8, 16, 1, uint)
MESSAGE(32, read_transform, kLoad, 8, 16, 2, uint)
MESSAGE(32, read_transform, kLoad, 8, 16, 4, uint)
ROWS_16_32(read_transform, kLoad, 16, 16, 1, uint)
ROWS_16_32(read_transform, kLoad, 16, 16, 2, uint)
MESSAGE(16, read_transpose, kTranspose, 32, 8, 1, uint)
ROWS_1_TO_8(write, kStore, 8, 16, 1, uchar)
ROWS_1_TO_8(write, kStore, 8, 32, 1, ushort)
ROWS_1_TO_8(write, kStore, 16, 16, 1, ushort)
ROWS_1_TO_8(write, kStore, 32, 16, 1, uint)

// Each lane has a column of B and of the sums. LEFT is the element of A in row m at depth k, and RIGHT that of B.
#define DPAS(name, A, B, Sums, depth, LEFT, RIGHT) \
  OVERLOAD Sums intel_sub_group_##name##_##name##_matrix_mad_k##depth(A a, B b, Sums sums) { \
    _Pragma("nounroll") for (int k = 0; k < depth; ++k) \
      for (int m = 0; m < 8; ++m) \
        sums[m] += (LEFT) * (RIGHT); \
    return sums; \
  }
#define FROM(lane, value) sub_group_shuffle(value, lane)
#define BF16(bits) as_float((uint)(ushort)(bits) << 16)
#define F16(bits) (float)as_half((ushort)(bits))
#define TF32(real) as_float(as_uint(real) >> 13 << 13)

DPAS(f16, short8, int8, float8, 16, F16(FROM(k, (int)a[m])), F16(b[k / 2] >> k % 2 * 16))
DPAS(bf16, short8, int8, float8, 16, BF16(FROM(k, (int)a[m])), BF16(b[k / 2] >> k % 2 * 16))
DPAS(i8, short8, int8, int8, 32, (char)(FROM(k / 2, (int)a[m]) >> k % 2 * 8), (char)(b[k / 4] >> k % 4 * 8))
DPAS(tf32, float4, float8, float8, 8, TF32(FROM(m % 2 * 8 + k, a[m / 2])), TF32(b[k]))
