//===- Libc.h - The C library, for the runtime's C files ----------*- C -*-===//

#ifndef QOPS_LIB_RUNTIME_COMMON_LIBC_H
#define QOPS_LIB_RUNTIME_COMMON_LIBC_H

#if __STDC_HOSTED__
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#else
#include "GlibcAbi.h"
#endif

#endif // QOPS_LIB_RUNTIME_COMMON_LIBC_H
