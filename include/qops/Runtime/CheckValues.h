//===- CheckValues.h - The values in a failed check's message ----*- C -*-===//
//
// A status names a fixed message, such as "index ? is outside the table's 10
// rows". The values for its `?`s travel beside the status, and only on failure.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CHECKVALUES_H
#define QOPS_RUNTIME_CHECKVALUES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  kQopsMostCheckValues = 4,
  /// The width of a field of `layout`, and its bit that marks an `f32`.
  kQopsCheckFieldBits = 16,
  kQopsCheckFloatBit = 0x8000,
  /// The most that the values add to the length of a message.
  kQopsCheckValuesLength = 128
};

typedef struct {
  /// A field for each value, from the low bits up: how far its `?` is from the
  /// end of the message, or 0 after the last value.
  uint64_t layout;
  /// A signed integer, or the bits of an `f32`.
  uint64_t values[kQopsMostCheckValues];
} QopsCheckValues;

/// Generated code calls this before it returns the status of a failed check.
void qopsSetCheckValues(uint64_t layout, uint64_t first, uint64_t second,
                        uint64_t third, uint64_t fourth);

/// What this thread has set since it last asked; else no values.
QopsCheckValues qopsTakeCheckValues(void);

/// Writes `message` with its values to `text`, cut to `size` as by `snprintf`.
void qopsFormatCheck(char *text, size_t size, const char *message,
                     const QopsCheckValues *values);

#ifdef __cplusplus
}
#endif

#endif // QOPS_RUNTIME_CHECKVALUES_H
