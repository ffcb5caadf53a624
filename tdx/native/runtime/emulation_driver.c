/* Makes one call for emulation.py. All numbers are 64-bit words.

   Request, on stdin:  entry number, frame words, argument buffers, result buffers; the frame;
                       for each argument buffer: its descriptor's word, old address, size, bytes;
                       for each result buffer: its descriptor's word, rank, element size.
   Reply, on stdout:   each argument buffer's bytes; the frame; each result buffer's bytes. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALLOCATED, ALIGNED, OFFSET, SIZES };
enum { CALL, MESSAGE };

extern int32_t (*const tdx_entries[])(int64_t *frame);

static void require(int holds, const char *what) {
  if (!holds) {
    perror(what);
    exit(1);
  }
}

static void receive(void *data, size_t bytes) {
  require(fread(data, 1, bytes, stdin) == bytes, "reading the request");
}

static int64_t receive_word(void) {
  int64_t word;
  receive(&word, sizeof word);
  return word;
}

static char *allocate_before_guard_page(size_t bytes) {
  size_t page = sysconf(_SC_PAGESIZE), room = (bytes + page - 1) / page * page;
  char *start = mmap(0, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED && !mprotect(start + room, page, PROT_NONE), "mapping a buffer");
  return start + room - bytes;
}

static void send_result(const int64_t *descriptor, int64_t rank, int64_t item_bytes) {
  int64_t low = descriptor[OFFSET], high = low;
  for (int64_t axis = 0; axis < rank; axis++) {
    if (descriptor[SIZES + axis] == 0)
      return;
    int64_t reach = (descriptor[SIZES + axis] - 1) * descriptor[SIZES + rank + axis];
    *(reach < 0 ? &low : &high) += reach;
  }
  fwrite((char *)descriptor[ALIGNED] + low * item_bytes, item_bytes, high - low + 1, stdout);
}

/* The module may have a `main` of its own, so the work is done before any `main` would start. */
__attribute__((weak)) int main(void) { return 1; }

__attribute__((constructor)) static void serve(void) {
  int64_t entry = receive_word(), words = receive_word();
  int64_t buffers = receive_word(), results = receive_word();
  int64_t frame[words + 1], sizes[buffers + 1];
  char *data[buffers + 1];
  receive(frame, words * sizeof *frame);
  for (int64_t n = 0; n < buffers; n++) {
    int64_t *descriptor = frame + receive_word();
    int64_t old_address = receive_word();
    sizes[n] = receive_word();
    data[n] = allocate_before_guard_page(sizes[n]);
    receive(data[n], sizes[n]);
    descriptor[ALLOCATED] = descriptor[ALIGNED] += (int64_t)data[n] - old_address;
  }
  int32_t status = tdx_entries[entry](frame);
  if (status) {
    fputs(frame[MESSAGE] ? (char *)frame[MESSAGE] : "there is not enough memory", stderr);
    exit(1);
  }
  for (int64_t n = 0; n < buffers; n++)
    fwrite(data[n], 1, sizes[n], stdout);
  fwrite(frame, sizeof *frame, words, stdout);
  for (int64_t n = 0; n < results; n++) {
    int64_t word = receive_word(), rank = receive_word();
    send_result(frame + word, rank, receive_word());
  }
  exit(0);
}
