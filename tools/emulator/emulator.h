/* What the benchmark asks of the CPU device beyond tools/run/device.h. */
#ifndef TOOLS_EMULATOR_EMULATOR_H
#define TOOLS_EMULATOR_EMULATOR_H

#include "tools/run/device.h"

/* How many instructions the threads of the latest launch ran, all added up. */
uint64_t emulator_instruction_count(const struct device *device);

#endif
