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
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/// The name of the tool's function in the bundle.
extern const char *const kToolMain;

/// Where the bundle may be, from `bin`: after `--target`, after `--home`, and
/// in a virtual environment, a user's folder or a system's.
static const char kPlaces[] =
    "../{.,lib*/python,lib*/python*/*-packages}/qops/" QOPS_BUNDLE;

/// Loads the bundle that goes with the tool at `path`; null if there is none.
static void *loadBundleOf(const char *path) {
  char pattern[2 * (size_t)PATH_MAX + sizeof(kPlaces)], *end = pattern;
  for (const char *letter = path; strchr(letter, '/'); *end++ = *letter++)
    if (strchr("\\*?[]{},", *letter))
      *end++ = '\\';
  memcpy(end, kPlaces, sizeof(kPlaces));

  // Several Pythons may share `bin`. The last installation wrote this tool.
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
  void *bundle = newest ? dlopen(newest, RTLD_LAZY) : NULL;
  if (newest && !bundle)
    errx(EXIT_FAILURE, "error: %s", dlerror());
  globfree(&found);
  return bundle;
}

static void *loadBundle(void) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an integer.
  const char *called = (const char *)getauxval(AT_EXECFN);
  // pipx links to an installed tool, while uv may install a link to its cache.
  char real[PATH_MAX];
  void *bundle = realpath(called, real) ? loadBundleOf(real) : NULL;
  if (!bundle)
    bundle = loadBundleOf(called);
  if (!bundle)
    errx(EXIT_FAILURE,
         "error: the qops package is not installed with %s. To have this tool "
         "in another folder, link to it and do not copy it",
         called);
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
