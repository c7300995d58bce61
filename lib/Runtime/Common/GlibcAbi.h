//===- GlibcAbi.h - For a cross compiler that has no headers ------*- C -*-===//
//
// qops-compile can cross-compile a library with nothing but clang and lld. Only
// then does this file stand in for the target's headers. It states the part of
// glibc's stable ABI that the runtime uses.
//
// test/CpuLibrary/abi.test checks it: for each architecture, the runtime must
// compile to the same assembly with this file as with the real headers.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_RUNTIME_COMMON_GLIBCABI_H
#define QOPS_LIB_RUNTIME_COMMON_GLIBCABI_H

#include <stdarg.h>
#include <stddef.h>

#ifdef __x86_64__
typedef long jmp_buf[25];
typedef struct {
  long opaque[7];
} pthread_attr_t;
enum { SYS_futex = 202 };
#else
typedef long jmp_buf[39];
typedef struct {
  long opaque[8];
} pthread_attr_t;
enum { SYS_futex = 98 };
#endif

typedef int pid_t;
typedef unsigned long pthread_t;
typedef struct {
  long opaque[16];
} sigset_t;
struct timespec {
  long tv_sec, tv_nsec;
};

enum {
  CLOCK_MONOTONIC = 1,
  MADV_HUGEPAGE = 14,
  PR_SET_NAME = 15,
  SIG_SETMASK = 2,
  STDERR_FILENO = 2
};

void *malloc(size_t size);
int posix_memalign(void **pointer, size_t alignment, size_t size);
void free(void *pointer);
int madvise(void *start, size_t size, int advice);

size_t strlen(const char *text);
int dprintf(int file, const char *format, ...);
int snprintf(char *text, size_t size, const char *format, ...);
int vsnprintf(char *text, size_t size, const char *format, va_list arguments);

__attribute__((returns_twice)) int _setjmp(jmp_buf buffer);
_Noreturn void _longjmp(jmp_buf buffer, int value);
_Noreturn void exit(int status);

int clock_gettime(int clock, struct timespec *time);
unsigned long getauxval(unsigned long type);
pid_t getpid(void);
int prctl(int option, ...);
int sched_yield(void);
long syscall(long number, ...);

int sigfillset(sigset_t *signals);
int pthread_sigmask(int how, const sigset_t *signals, sigset_t *before);
int pthread_attr_init(pthread_attr_t *attributes);
int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t size);
int pthread_attr_destroy(pthread_attr_t *attributes);
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                   void *(*start)(void *), void *argument);
int pthread_join(pthread_t thread, void **result);

#endif // QOPS_LIB_RUNTIME_COMMON_GLIBCABI_H
