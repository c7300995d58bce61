// Loops that run as fast as a core can multiply or read, in its widest vectors
// or tiles. Each returns how many operations or bytes it did.

#include "qops/Runtime/TilePermission.h"

#include <immintrin.h>
#include <stdint.h>

#if defined(__AVX512BW__)
typedef __m512i Ints;
typedef __m512 Floats;
#elif defined(__AVX2__) && defined(__FMA__)
typedef __m256i Ints;
typedef __m256 Floats;
#else
#error "the peak is measured only on x86-64 with AVX2"
#endif

// The loops are in assembly so that the compiler can neither hoist nor drop
// them. Only their rate matters, not their values.
#if defined(__AVX512VNNI__)
#define DOT "vpdpbusd"
#elif defined(__AVXVNNI__)
#define DOT "vpdpbusd"
#define ENCODING "%{vex%} "
#else
#define DOT "vpmaddubsw"
#endif
#ifndef ENCODING
#define ENCODING ""
#endif

// Enough independent sums to hide the latency, and few enough for 16 registers.
// The steps are unrolled too, since on Intel a loop's own ops take vector
// ports.
enum { Sums = 12 };

#if defined(__AMX_INT8__)
const char *dotName(void) { return askForTiles() ? "tdpbusd" : DOT; }

static int64_t multiplyTiles(int64_t steps) {
  enum { Rows = 16, RowBytes = 64, Tiles = 6 };
  struct {
    uint8_t palette, reserved[15];
    uint16_t rowBytes[16];
    uint8_t rows[16];
  } shapes = {.palette = 1};
  for (int i = 0; i < Tiles; ++i) {
    shapes.rowBytes[i] = RowBytes;
    shapes.rows[i] = Rows;
  }
  __asm__ volatile("ldtilecfg %0" : : "m"(shapes));
  for (int64_t step = 0; step < steps; ++step) {
    _tile_dpbusd(0, 4, 5);
    _tile_dpbusd(1, 4, 5);
    _tile_dpbusd(2, 4, 5);
    _tile_dpbusd(3, 4, 5);
  }
  _tile_release();
  return 2 * steps * 4 * Rows * Rows * RowBytes;
}
#else
const char *dotName(void) { return DOT; }
#endif

int64_t multiplyBytes(int64_t steps) {
#if defined(__AMX_INT8__)
  // A step of tiles takes about ten times as long.
  if (askForTiles())
    return multiplyTiles(steps / 10);
#endif
  Ints sums[Sums] = {0}, a = {0};
#pragma GCC unroll 8
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < Sums; ++i)
      __asm__ volatile(ENCODING DOT " %1, %1, %0" : "+x"(sums[i]) : "x"(a));
  }
  return 2 * steps * Sums * (int64_t)sizeof(Ints);
}

int64_t multiplyFloats(int64_t steps) {
  Floats sums[Sums] = {0}, a = {0};
#pragma GCC unroll 8
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < Sums; ++i)
      __asm__ volatile("vfmadd231ps %1, %1, %0" : "+x"(sums[i]) : "x"(a));
  }
  return 2 * steps * Sums * (int64_t)(sizeof(Floats) / sizeof(float));
}

// `data` is aligned. Several streams keep more misses in flight than one.
int64_t readBytes(const volatile Ints *data, int64_t bytes, int64_t passes) {
  enum { Streams = 4 };
  int64_t length = bytes / Streams / (int64_t)sizeof(Ints);
  for (int64_t pass = 0; pass < passes; ++pass) {
    for (int64_t step = 0; step < length; ++step) {
#pragma GCC unroll 4
      for (int i = 0; i < Streams; ++i)
        __asm__ volatile("" : : "x"(data[i * length + step]));
    }
  }
  return passes * length * Streams * (int64_t)sizeof(Ints);
}
