/* libm's functions for a whole warp. The results may differ from libm's, but not once they are
 * rounded to f32 or to a narrower format. */
#ifndef DEVICE_CPU_ESTIMATES_H
#define DEVICE_CPU_ESTIMATES_H

#include "device/cpu/handlers.h"

extern const struct handlers ESTIMATE_EXP2, ESTIMATE_LOG2, ESTIMATE_SIN, ESTIMATE_COS,
    ESTIMATE_TANH;

#endif
