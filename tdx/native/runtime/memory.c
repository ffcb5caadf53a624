/* The heap of generated code. Each thread of a call lists its blocks, so a failure leaks none.

   With TDX_KEEPS_BLOCKS, a freed block waits for the next request. After the first call the
   working set is thus mapped already, and no call takes page faults. */

enum { HUGE_PAGE_BYTES = 2 << 20, MADV_HUGEPAGE = 14 };

/* Large arrays that are streamed through miss the TLB far less in huge pages. */
static void prefer_huge_pages(void *address, size_t bytes) {
#ifdef __linux__
  size_t skipped = -(uintptr_t)address % HUGE_PAGE_BYTES;
  if (bytes >= skipped + HUGE_PAGE_BYTES)
    madvise((char *)address + skipped, (bytes - skipped) & -(size_t)HUGE_PAGE_BYTES, MADV_HUGEPAGE);
#endif
}

#ifdef TDX_PREPARED_BYTES
extern char tdx_prepared[];
__attribute__((constructor)) static void map_prepared_constants(void) {
  prefer_huge_pages(tdx_prepared, TDX_PREPARED_BYTES);
}
#endif

static struct block *new_entry(struct thread *thread) {
  if (!thread->blocks) {
    thread->blocks = thread->first_blocks;
    thread->block_capacity = FIRST_BLOCKS;
  }
  if (thread->block_count == thread->block_capacity) {
    size_t bytes = thread->block_count * sizeof(struct block);
    struct block *more = malloc(2 * bytes);
    if (!more)
      fail(NO_MEMORY, NULL);
    __builtin_memcpy(more, thread->blocks, bytes);
    if (thread->blocks != thread->first_blocks)
      free(thread->blocks);
    thread->blocks = more;
    thread->block_capacity *= 2;
  }
  return &thread->blocks[thread->block_count++];
}

static struct block *entry_of(void *address) {
  for (size_t at = current ? current->block_count : 0; at--;)
    if (current->blocks[at].address == address)
      return &current->blocks[at];
  return NULL;
}

__attribute__((noinline)) void *_mlir_memref_to_llvm_alloc(index_t wanted) {
  size_t bytes = wanted ? wanted : 1;
  if (!current)
    return malloc(bytes);
  if (wanted < 0 || wanted > PTRDIFF_MAX)
    fail(NO_MEMORY, NULL);
  struct block *fitting = NULL, *largest = NULL;
  for (size_t at = 0; at < current->block_count; at++) {
    struct block *block = &current->blocks[at];
    if (block->state != UNUSED)
      continue;
    if (block->bytes >= bytes && (!fitting || block->bytes < fitting->bytes))
      fitting = block;
    if (!largest || block->bytes > largest->bytes)
      largest = block;
  }
  if (!fitting) {
    /* Replacing a block that is too small bounds what is kept when sizes grow from call to call. */
    if (largest)
      free(largest->address);
    fitting = largest ? largest : new_entry(current);
    *fitting = (struct block){malloc(bytes), 0, UNUSED};
    if (!fitting->address)
      fail(NO_MEMORY, NULL);
    fitting->bytes = bytes;
    if (TDX_KEEPS_BLOCKS)
      prefer_huge_pages(fitting->address, bytes);
  }
  fitting->state = LIVE;
  return fitting->address;
}

__attribute__((noinline)) void _mlir_memref_to_llvm_free(void *address) {
  struct block *block = entry_of(address);
  if (block && TDX_KEEPS_BLOCKS) {
    block->state = UNUSED;
    return;
  }
  if (block)
    *block = current->blocks[--current->block_count];
  free(address);
}

/* A returned buffer lives until the caller has read it. It may also be an argument or a global. */
void tdx_keep_result(void *address) {
  struct block *block = entry_of(address);
  if (block)
    block->state = RESULT;
}

/* Without TDX_KEEPS_BLOCKS, what a successful call neither freed nor returned is its own affair. */
static void release_blocks(struct thread *thread, int failed) {
  for (size_t at = 0; at < thread->block_count; at++) {
    struct block *block = &thread->blocks[at];
    if (!TDX_KEEPS_BLOCKS && (failed || block->state == RESULT))
      free(block->address);
    block->state = UNUSED;
  }
  if (!TDX_KEEPS_BLOCKS) {
    if (thread->blocks != thread->first_blocks)
      free(thread->blocks);
    thread->blocks = NULL;
    thread->block_count = 0;
  }
}
