//===- CheckValues.c - The values in the message of a failed check --------===//

#include "qops/Runtime/CheckValues.h"

#include "Libc.h"

static _Thread_local QopsCheckValues lastCheckValues;

void qopsSetCheckValues(uint64_t layout, uint64_t first, uint64_t second,
                        uint64_t third, uint64_t fourth) {
  lastCheckValues = (QopsCheckValues){layout, {first, second, third, fourth}};
}

QopsCheckValues qopsTakeCheckValues(void) {
  QopsCheckValues values = lastCheckValues;
  lastCheckValues.layout = 0;
  return values;
}

void qopsFormatCheck(char *text, size_t size, const char *message,
                     const QopsCheckValues *values) {
  size_t left = strlen(message), written = 0;
  for (int index = 0; index < kQopsMostCheckValues; ++index) {
    uint16_t field = values->layout >> (index * kQopsCheckFieldBits);
    size_t fromEnd = field & ~kQopsCheckFloatBit;
    if (fromEnd == 0 || fromEnd > left)
      break;
    int before = (int)(left - fromEnd);
    union {
      uint32_t bits;
      float real;
    } value = {(uint32_t)values->values[index]};
    written +=
        field & kQopsCheckFloatBit
            ? snprintf(text + written, size - written, "%.*s%.9g", before,
                       message, value.real)
            : snprintf(text + written, size - written, "%.*s%lld", before,
                       message, (long long)values->values[index]);
    if (written >= size)
      return;
    message += before + 1;
    left = fromEnd - 1;
  }
  snprintf(text + written, size - written, "%s", message);
}
