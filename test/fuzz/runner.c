// Runs one compiled kernel in a process of its own, for `foreign.py`.
//
// Standard input has the grid, the size of memory, the arguments and then the
// memory, which goes to standard output afterwards.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// Compiled code fixes these names.
// NOLINTBEGIN(bugprone-reserved-identifier,*-naming,*-internal-linkage)
typedef void (*Parts)(char *arena, int64_t first, int64_t end);
typedef struct State {
  int32_t id[3], budget;
  const char *(*poll)(struct State *);
  void (*share)(struct State *, Parts, char *arena, int64_t parts);
  _Bool isArenaKept;
} State;

// Backwards and one at a time, as helpers might take them.
static void share(State *state, Parts function, char *arena, int64_t parts) {
  for (; parts > 0; --parts)
    function(arena, parts - 1, parts);
}

static const char *refill(State *state) {
  state->budget = INT32_MAX;
  return NULL;
}

extern const int64_t anytile_sizes[3];
const char *anytile_program(const uint64_t *arguments, char *arena,
                            State *state, const int32_t *grid);

typedef union {
  uint64_t bits;
  float single;
} Lane;

uint64_t __nv_sinf(Lane x) { return (Lane){.single = sinf(x.single)}.bits; }
uint64_t __nv_cosf(Lane x) { return (Lane){.single = cosf(x.single)}.bits; }
uint64_t __nv_fmodf(Lane x, Lane y) {
  return (Lane){.single = fmodf(x.single, y.single)}.bits;
}

static int compareInts(const void *x, const void *y) {
  return (*(const int32_t *)x > *(const int32_t *)y) -
         (*(const int32_t *)x < *(const int32_t *)y);
}

static int compareLongs(const void *x, const void *y) {
  return (*(const int64_t *)x > *(const int64_t *)y) -
         (*(const int64_t *)x < *(const int64_t *)y);
}

void anytile_sort(char *data, int64_t rows, int64_t length, int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row)
    qsort(data + row * length * bytes, length, bytes,
          bytes == 4 ? compareInts : compareLongs);
}
// NOLINTEND(bugprone-reserved-identifier,*-naming,*-internal-linkage)

int main(void) {
  struct {
    int32_t grid[4];
    void *base;
    uint64_t bytes;
    uint64_t arguments[64];
  } launch;
  if (fread(&launch, sizeof(launch), 1, stdin) != 1)
    return 2;
  void *memory = mmap(launch.base, launch.bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory != launch.base || fread(memory, launch.bytes, 1, stdin) != 1)
    return 2;
  char *arena = aligned_alloc(64, (anytile_sizes[0] + 256) / 64 * 64);
  const char *error = NULL;
  State state = {.poll = refill, .share = share};
  int32_t *at = state.id;
  for (at[2] = 0; at[2] < launch.grid[2]; ++at[2])
    for (at[1] = 0; at[1] < launch.grid[1]; ++at[1])
      for (at[0] = 0; at[0] < launch.grid[0] && !error; ++at[0]) {
        error = anytile_program(launch.arguments, arena, &state, launch.grid);
        state.isArenaKept = 1;
      }
  free(arena);
  if (error)
    return fputs(error, stderr), 1;
  return fwrite(memory, launch.bytes, 1, stdout) != 1;
}
