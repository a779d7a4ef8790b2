// Runs two exported kernels, with no Python. See docs/export.md for the
// commands.
//
// It prints softmax(A B), a row to a line. The product runs on threads that its
// launch starts, and the softmax on this program's own.

#include "matmul.h"
#include "softmax.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

// The kernels were exported with ROWS=24, COLUMNS=40 and WIDTH=80.
enum { M = 50, N = 80, K = 37, TileRows = 24, TileColumns = 40, Helpers = 3 };

typedef struct {
  void (*task)(void *);
  void *argument;
} Job;

static void *doJob(void *shared) {
  const Job *job = shared;
  job->task(job->argument);
  return NULL;
}

// A real program would hand the task to a pool that it keeps.
static void runOnHelpers(void *pool, int32_t count, void (*task)(void *),
                         void *argument) {
  pthread_t *helpers = pool;
  Job job = {task, argument};
  int started = 0;
  while (started < count &&
         pthread_create(&helpers[started], NULL, doJob, &job) == 0)
    ++started;
  while (started > 0)
    pthread_join(helpers[--started], NULL);
}

int main(void) {
  static float a[M * K], b[K * N], scores[M * N], out[M * N];
  for (int at = 0; at < M * K; ++at)
    a[at] = sinf((float)at);
  for (int at = 0; at < K * N; ++at)
    b[at] = cosf((float)at);

  const char *error = matmul(NULL, (M + TileRows - 1) / TileRows,
                             N / TileColumns, 1, a, b, scores, M, N, K);
  pthread_t helpers[Helpers];
  anytile_threads threads = {Helpers, runOnHelpers, helpers};
  if (!error)
    error = softmax(&threads, M, 1, 1, scores, out);
  if (error) {
    puts(error);
    return 1;
  }
  for (int at = 0; at < M * N; ++at)
    printf("%.7g%c", out[at], at % N == N - 1 ? '\n' : ' ');
  return 0;
}
