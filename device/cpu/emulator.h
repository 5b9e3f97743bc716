/* What the benchmark asks of the CPU device beyond device/device.h. */
#ifndef DEVICE_CPU_EMULATOR_H
#define DEVICE_CPU_EMULATOR_H

#include "device/device.h"

/* How many instructions the threads of the latest launch ran, all added up. */
uint64_t emulator_instruction_count(const struct device *device);

#endif
