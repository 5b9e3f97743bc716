/* Reports what a successful run on the CPU device still leaves unproven. */
#ifndef COMMANDS_RUN_DOUBTS_H
#define COMMANDS_RUN_DOUBTS_H

#include "commands/run/trial.h"

/* A pass edited instructions that the compared launch never reached. */
void doubt_edits(struct job *job, const struct trial *trial);
/* The two reached different approximate instructions, whose errors only a GPU has. */
void doubt_approximations(struct job *job, const struct trial *ours, const struct trial *theirs);
/* The code ran, but ptxas, if one is installed, refuses it. */
void doubt_assembly(struct job *job, const struct trial *trial);

#endif
