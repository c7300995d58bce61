//===- Launcher.c - Starts a tool that is in the bundle -------------------===//
//
// pip puts the tools in one folder and the package in another, whose path
// depends on the version of Python and on the kind of installation. So no run
// path can name it, and asking Python would take longer than most runs do.
//
//===----------------------------------------------------------------------===//

#define _GNU_SOURCE

#include <dlfcn.h>
#include <err.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/// The name of the tool's function in the bundle.
extern const char *const kToolMain;

/// Where the bundle may be, from the parent of `bin`: after `--target`, after
/// `--home`, and in a virtual environment, a user's folder or a system's.
static const char kPlaces[] =
    "{.,lib*/python,lib*/python*/*-packages}/qops/" QOPS_BUNDLE;

/// The parent of the folder that this program is in, behind any links to it.
static char *findPrefix(void) {
  char *path = realpath("/proc/self/exe", NULL);
  if (!path)
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an integer.
    path = realpath((const char *)getauxval(AT_EXECFN), NULL);
  if (!path)
    err(EXIT_FAILURE, "error: cannot tell where this tool is installed");
  for (int level = 0; level < 2 && *path; ++level)
    *strrchr(path, '/') = '\0';
  return path;
}

static void *loadBundle(void) {
  char *prefix = findPrefix();
  char pattern[2 * (size_t)PATH_MAX + sizeof(kPlaces)], *end = pattern;
  for (const char *letter = prefix; *letter; *end++ = *letter++)
    if (strchr("\\*?[]{},", *letter))
      *end++ = '\\';
  sprintf(end, "/%s", kPlaces);

  // Several Pythons may share the prefix. The last installation wrote this
  // tool.
  const char *newest = NULL;
  time_t newestTime = 0;
  glob_t found = {0};
  glob(pattern, GLOB_BRACE, NULL, &found);
  for (size_t index = 0; index < found.gl_pathc; ++index) {
    struct stat status;
    if (stat(found.gl_pathv[index], &status) == 0 &&
        status.st_ctime >= newestTime) {
      newest = found.gl_pathv[index];
      newestTime = status.st_ctime;
    }
  }
  if (!newest)
    errx(EXIT_FAILURE,
         "error: the qops package is not installed under %s/, where this tool "
         "is. To have the tool elsewhere, link to it and do not copy it",
         prefix);

  void *bundle = dlopen(newest, RTLD_LAZY);
  if (!bundle)
    errx(EXIT_FAILURE, "error: %s", dlerror());
  globfree(&found);
  free(prefix);
  return bundle;
}

/// A plugin would bring a second MLIR, whose types and passes ours cannot use.
static void refusePlugins(int argc, char **argv) {
  for (int index = 1; index < argc; ++index) {
    const char *flag = argv[index] + strspn(argv[index], "-");
    if (flag != argv[index] && (strstr(flag, "load-dialect-plugin") == flag ||
                                strstr(flag, "load-pass-plugin") == flag))
      errx(EXIT_FAILURE, "error: the tools of the Python package hold their "
                         "own MLIR, so they cannot load a plugin. Those of "
                         "`cmake --install` can");
  }
}

int main(int argc, char **argv) {
  refusePlugins(argc, argv);
  int (*run)(int, char **) =
      (int (*)(int, char **))dlsym(loadBundle(), kToolMain);
  if (!run)
    errx(EXIT_FAILURE, "error: %s", dlerror());
  return run(argc, argv);
}
