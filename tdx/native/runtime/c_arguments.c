/* From the parameters of a C function to a frame, and from the frame to its results.

   `layout` lists, for each parameter: its role, its first word in the frame, the bytes of an
   element, its rank, and its sizes, with -1 for one that the caller gives. It ends with END.
   `values` has a word for each C parameter, in order. */

enum { END, SCALAR, INPUT, OUTPUT, SCALAR_RESULT, BUFFER_RESULT };
struct parameter { int64_t role, word, item_bytes, rank, sizes[]; };

static const struct parameter *following(const struct parameter *parameter) {
  return (const struct parameter *)(parameter->sizes + parameter->rank);
}

/* Takes one parameter's words from `*values`. Gives its sizes, and its bytes or else -1. */
static int64_t measure(const struct parameter *parameter, const int64_t **values, int64_t *sizes) {
  int64_t bytes = parameter->item_bytes, is_valid = 1;
  ++*values;
  for (int axis = 0; axis < parameter->rank; axis++) {
    sizes[axis] = parameter->sizes[axis] < 0 ? *(*values)++ : parameter->sizes[axis];
    is_valid &= sizes[axis] >= 0 && sizes[axis] == (index_t)sizes[axis];
    is_valid &= !__builtin_mul_overflow(bytes, sizes[axis], &bytes);
  }
  return is_valid ? bytes : -1;
}

/* Copies the elements of a returned buffer, whatever its strides. Returns the end of the copy. */
static char *gather(const int64_t *sizes, const int64_t *strides, int rank, int64_t item_bytes,
                    const char *from, char *to) {
  if (rank == 0 || (rank == 1 && *strides == 1)) {
    size_t bytes = (rank ? *sizes : 1) * item_bytes;
    return (char *)__builtin_memmove(to, from, bytes) + bytes;
  }
  for (int64_t n = 0; n < *sizes; n++)
    to = gather(sizes + 1, strides + 1, rank - 1, item_bytes, from + n * *strides * item_bytes, to);
  return to;
}

int32_t tdx_call_from_c(int32_t (*entry)(int64_t *), const struct parameter *layout,
                        const int64_t *values, int64_t *frame) {
  int count = 0, returns_buffers = 0, most_axes = 0;
  for (const struct parameter *each = layout; each->role != END; each = following(each), count++)
    most_axes = each->rank > most_axes ? each->rank : most_axes;
  struct { uintptr_t start, stop; int is_written; } spans[count + 1];
  int64_t sizes[most_axes + 1];

  const int64_t *next = values;
  count = 0;
  for (const struct parameter *each = layout; each->role != END; each = following(each)) {
    int64_t *slot = frame + each->word, value = *next, bytes = measure(each, &next, sizes);
    if (bytes < 0)
      return SIZES_DISAGREE;
    returns_buffers |= each->role == BUFFER_RESULT;
    if (each->role == SCALAR) {
      *slot = value;
      continue;
    }
    spans[count].start = value;
    spans[count].stop = value + bytes;
    spans[count].is_written = each->role != INPUT;
    for (int other = 0; other < count; other++)
      if ((spans[other].is_written || spans[count].is_written) && bytes &&
          spans[other].start < spans[count].stop && spans[count].start < spans[other].stop)
        return ARGUMENTS_OVERLAP;
    count += bytes > 0;
    if (each->role == INPUT || each->role == OUTPUT) {
      slot[ALLOCATED] = slot[ALIGNED] = value;
      slot[OFFSET] = 0;
      for (int64_t axis = each->rank, stride = 1; axis--; stride *= sizes[axis]) {
        slot[SIZES + axis] = sizes[axis];
        slot[SIZES + each->rank + axis] = stride;
      }
    }
  }

  int32_t status = entry(frame);
  if (status != SUCCESS)
    return status;
  next = values;
  for (const struct parameter *each = layout; each->role != END; each = following(each)) {
    int64_t *slot = frame + each->word;
    char *destination = (char *)(uintptr_t)*next;
    measure(each, &next, sizes);
    if (each->role == SCALAR_RESULT)
      __builtin_memcpy(destination, slot, each->item_bytes);
    if (each->role != BUFFER_RESULT)
      continue;
    char *first = (char *)(uintptr_t)slot[ALIGNED] + slot[OFFSET] * each->item_bytes;
    if (__builtin_memcmp(sizes, slot + SIZES, each->rank * sizeof *sizes))
      status = SIZES_DISAGREE;
    else
      gather(sizes, slot + SIZES + each->rank, each->rank, each->item_bytes, first, destination);
  }
  if (returns_buffers)
    tdx_finish(frame);
  return status;
}
