/* Routines that lowered code calls, and that the system's libraries may lack. */

/* The copy of a strided memref. Its descriptor goes on with `rank` sizes and `rank` strides. */

struct descriptor { char *allocated, *aligned; index_t offset, geometry[]; };
struct unranked { index_t rank; struct descriptor *descriptor; };

static void copy_from_axis(int64_t axis, int64_t rank, int64_t item_bytes,
                           const index_t *from_geometry, const char *from,
                           const index_t *to_geometry, char *to) {
  if (axis == rank) {
    __builtin_memcpy(to, from, item_bytes);
    return;
  }
  for (int64_t i = 0; i < from_geometry[axis]; i++)
    copy_from_axis(axis + 1, rank, item_bytes,
                   from_geometry, from + i * from_geometry[rank + axis] * item_bytes,
                   to_geometry, to + i * to_geometry[rank + axis] * item_bytes);
}

void memrefCopy(index_t item_bytes, struct unranked *source, struct unranked *target) {
  struct descriptor *from = source->descriptor, *to = target->descriptor;
  copy_from_axis(0, source->rank, item_bytes,
                 from->geometry, from->aligned + from->offset * item_bytes,
                 to->geometry, to->aligned + to->offset * item_bytes);
}

/* Conversions of 16-bit floats, which libgcc before 13 has for few machines. */

#if defined(TDX_HALVES) && (defined(__x86_64__) || defined(__aarch64__) || defined(__riscv))

/* Calls of these appear only as machine code is made, after unused functions have been dropped. */
#define KEPT __attribute__((used))

/* The bits of the nearest 16-bit float that has `fraction_bits` bits of fraction; ties to even. */
static uint16_t narrow(double value, int fraction_bits) {
  uint64_t bits = __builtin_bit_cast(uint64_t, value);
  uint16_t sign = bits >> 63 << 15, infinity = 0x7fff >> fraction_bits << fraction_bits;
  if (value != value)
    return sign | infinity | 1 << (fraction_bits - 1);
  int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + (infinity >> (fraction_bits + 1));
  int shift = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (shift > 53)
    return sign;
  uint64_t significand = (bits & ((1ull << 52) - 1)) | 1ull << 52;
  uint64_t rounded = (significand + (1ull << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
  /* The leading one of the significand adds one to the exponent. */
  rounded += (uint64_t)(exponent < 1 ? 0 : exponent - 1) << fraction_bits;
  return sign | (rounded < infinity ? rounded : infinity);
}

KEPT __bf16 __truncdfbf2(double value) { return __builtin_bit_cast(__bf16, narrow(value, 7)); }
KEPT __bf16 __truncsfbf2(float value) { return __builtin_bit_cast(__bf16, narrow(value, 7)); }

#ifdef __riscv
KEPT _Float16 __truncdfhf2(double value) { return __builtin_bit_cast(_Float16, narrow(value, 10)); }
KEPT _Float16 __truncsfhf2(float value) { return __builtin_bit_cast(_Float16, narrow(value, 10)); }

KEPT float __extendhfsf2(_Float16 value) {
  uint32_t bits = __builtin_bit_cast(uint16_t, value);
  uint32_t moved = bits >> 15 << 31 | (bits & 0x7fff) << 13;
  if ((bits & 0x7c00) == 0x7c00)
    return __builtin_bit_cast(float, moved | 0x7f800000);
  return __builtin_bit_cast(float, moved) * 0x1p112f; /* the difference of the two biases */
}
#endif

#endif
