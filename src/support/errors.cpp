#include "support/errors.h"

namespace pypto {

Rejection::Rejection(Older older, Newer newer, Text message, Text hint, LocationId location)
    : older(older), newer(newer), message(cat(message)), hint(cat(hint)), location(location) {}

void reject(Older older, Newer newer, Text message, Text hint, LocationId location) {
  throw Rejection(older, newer, message, hint, location);
}

void internal_error(Text message) {
  throw InternalError(cat({cat(message), ". This is a bug in pypto-pro-cpu, not in your kernel."}));
}

}  // namespace pypto
