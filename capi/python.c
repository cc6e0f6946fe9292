/* Reaches the Cython module, in the process's own Python or in one that is started here.
 *
 * The library does not link libpython, which would clash with an interpreter that has it built in.
 * Python.h gives only types, and each function is looked up by name. */
#include <Python.h>
#include <android/NeuralNetworksTypes.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "bridge.h"

#define PY(name) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))
#define VERSION Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)
#define FORMAT(path, ...) (snprintf(path, PATH_MAX, __VA_ARGS__) < PATH_MAX)

static int (*is_running)(void); /* set if there is a Python to use */

static bool complain(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("libneuralnetworks: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

/* The folder that holds the nnexec package in which this library lies, or "" for a copy. */
static char site[PATH_MAX];

/* At load, since the loader's path may be relative to a folder that the program then leaves. */
__attribute__((constructor)) static void find_site(void) {
    Dl_info library;
    static const char home[] = "/nnexec/capi/libneuralnetworks.so";
    char path[PATH_MAX];
    if (!dladdr(site, &library) || !realpath(library.dli_fname, path)) return;
    size_t length = strlen(path) - strlen(home);
    if (strlen(path) > strlen(home) && strcmp(path + length, home) == 0) memcpy(site, path, length);
}

/* Fills `python` with a path or, for an installation outside any prefix, a name to find on PATH. */
static bool find_interpreter(char* python) {
    const char* chosen = getenv("NNEXEC_PYTHON");
    if (chosen && *chosen) return FORMAT(python, "%s", chosen);
#ifdef EDITABLE_PYTHON
    if (access(EDITABLE_PYTHON, X_OK) == 0) return FORMAT(python, "%s", EDITABLE_PYTHON);
#endif
    /* The site is PREFIX/lib/python3.x/site-packages. */
    char above[PATH_MAX], prefix[PATH_MAX];
    if (*site && FORMAT(above, "%s/../../..", site) && realpath(above, prefix) &&
        FORMAT(python, "%s/bin/python" VERSION, prefix) && access(python, X_OK) == 0)
        return true;
    return FORMAT(python, "python" VERSION);
}

/* The answer is the library's path, or "!" and why there is none. It has a descriptor of its own,
 * since start-up code may print. The filter keeps the working folder out of the search path. */
#define ANSWER_DESCRIPTOR 3
static const char question[] =
    "import os, sys\n"
    "sys.path[:] = filter(None, sys.path + sys.argv[1:])\n"
    "def answer(text):\n"
    "    os.write(" Py_STRINGIFY(ANSWER_DESCRIPTOR) ", os.fsencode(text))\n"
    "    sys.exit()\n"
    "if not sys.version.startswith('" VERSION ".'):\n"
    "    answer(f'!{sys.executable} is not Python " VERSION "; set NNEXEC_PYTHON')\n"
    "try:\n"
    "    from nnexec.capi import libpython\n"
    "except ImportError as error:\n"
    "    answer(f'!{sys.executable} cannot import nnexec ({error}); '\n"
    "           'set NNEXEC_PYTHON to the interpreter for which it is installed')\n"
    "answer(libpython.find() or f'!{libpython.absence()}')\n";

/* Only the interpreter knows where its shared library is, so it is run once, to say. */
static bool ask_for_library(char* python, char* library) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return complain("cannot run %s: %s", python, strerror(errno));
    char* arguments[] = {python, "-c", (char*)question, site, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], ANSWER_DESCRIPTOR);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child;
    int fault = posix_spawnp(&child, python, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    ssize_t length = 0;
    while (!fault && (length = read(ends[0], library, PATH_MAX - 1)) < 0 && errno == EINTR) {}
    close(ends[0]);
    if (fault) return complain("cannot run %s: %s; set NNEXEC_PYTHON", python, strerror(fault));
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {}
    if (length <= 0) return complain("%s did not start as Python; set NNEXEC_PYTHON", python);
    library[length] = '\0';
    return library[0] != '!' || complain("%s", library + 1);
}

/* Python would make and destroy a thread's state around each call, which takes longer than a small
 * model. The states are kept only in a Python of our own, which never shuts down. */
static pthread_key_t kept_state;
static bool keeps_states;

static void drop_state(void* state) {
    if (PY(PyGILState_GetThisThreadState)() != state) return; /* Python's key was cleared first */
    PY(PyEval_RestoreThread)(state);
    PY(PyGILState_Release)(PyGILState_UNLOCKED);
}

static void keep_state(void) {
    static _Thread_local bool is_known;
    if (is_known) return;
    is_known = true;
    if (PY(PyGILState_GetThisThreadState)()) return;
    PY(PyGILState_Ensure)();
    pthread_setspecific(kept_state, PY(PyEval_SaveThread)());
}

static PyStatus initialize(const char* python) {
    PyPreConfig early;
    PY(PyPreConfig_InitIsolatedConfig)(&early);
    early.utf8_mode = -1; /* on in the C locale, as for the interpreter itself */
    PyStatus status = PY(Py_PreInitialize)(&early);
    if (PY(PyStatus_Exception)(status)) return status;
    PyConfig config;
    PY(PyConfig_InitIsolatedConfig)(&config);
    config.isolated = 0;
    config.use_environment = config.user_site_directory = 1;
    status = PY(PyConfig_SetBytesString)(&config, &config.program_name, python);
    if (!PY(PyStatus_Exception)(status)) status = PY(Py_InitializeFromConfig)(&config);
    PY(PyConfig_Clear)(&config);
    return status;
}

/* Even in UTF-8 mode, .pth files are read in the locale's encoding. The interpreter would leave
 * the C locale for that, but here only this thread may, and only while Python starts. */
static PyStatus initialize_in_utf8(const char* python) {
    bool is_ascii = strcmp(setlocale(LC_CTYPE, NULL), "C") == 0;
    locale_t utf8 = is_ascii ? newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) : NULL;
    locale_t former = uselocale(utf8);
    PyStatus status = initialize(python);
    uselocale(former);
    if (utf8) freelocale(utf8);
    return status;
}

/* The program keeps its own locale, signal handlers and standard streams. */
static bool start(const char* python) {
    keeps_states = pthread_key_create(&kept_state, drop_state) == 0; /* before Python's own key */
    PyStatus status = initialize_in_utf8(python);
    if (PY(PyStatus_Exception)(status))
        return complain("cannot start %s: %s", python, status.err_msg ? status.err_msg : "it quit");

    /* The first import of this module takes SIGINT, whatever the configuration says. */
    struct sigaction interrupt;
    sigaction(SIGINT, NULL, &interrupt);
    PY(Py_DecRef)(PY(PyImport_ImportModule)("_signal"));
    sigaction(SIGINT, &interrupt, NULL);

    PyObject* folder = *site ? PY(PyUnicode_DecodeFSDefault)(site) : NULL;
    if (folder) PY(PyList_Append)(PY(PySys_GetObject)("path"), folder);
    PY(Py_DecRef)(folder);
    PY(PyErr_Clear)();
    PY(PyEval_SaveThread)();
    return true;
}

static bool find_or_start(void) {
    char python[PATH_MAX], library[PATH_MAX];
    if (!find_interpreter(python)) return complain("the interpreter's path is too long");
    if (!PY(Py_IsInitialized)) {
        if (!ask_for_library(python, library)) return false;
        /* Extension modules expect Python's symbols to be global. */
        if (!dlopen(library, RTLD_NOW | RTLD_GLOBAL)) return complain("%s", dlerror());
    }
    const char* version = PY(Py_GetVersion)();
    if (strncmp(version, VERSION ".", strlen(VERSION ".")))
        return complain("it was built for Python " VERSION ", but this process has %s", version);
    return PY(Py_IsInitialized)() || start(python);
}

static void prepare(void) {
    if (find_or_start()) is_running = PY(Py_IsInitialized);
}

/* Not under pthread_once, for which a thread that holds the GIL might be waiting. */
static bridge import_bridge(void) {
    PyGILState_STATE state = PY(PyGILState_Ensure)();
    PyObject* module = PY(PyImport_ImportModule)(BRIDGE_MODULE);
    bridge found = module ? (bridge)PY(PyCapsule_Import)(BRIDGE_CAPSULE, 0) : NULL;
    if (!found) {
        complain("this process's Python cannot import " BRIDGE_MODULE "; install nnexec for it");
        PY(PyErr_WriteUnraisable)(NULL);
    }
    PY(Py_DecRef)(module);
    PY(PyGILState_Release)(state);
    return found;
}

int nnexec_call(struct call* call, ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic(bridge) entry;
    pthread_once(&once, prepare);
    if (!is_running) return ANEURALNETWORKS_OP_FAILED;
    /* A destructor may free its objects after the program's own Python has shut down. */
    if (!is_running()) return ANEURALNETWORKS_DEAD_OBJECT;
    if (keeps_states) keep_state();
    bridge enter = entry;
    if (!enter) {
        if (!(enter = import_bridge())) return ANEURALNETWORKS_OP_FAILED;
        entry = enter;
    }
    va_list arguments;
    va_start(arguments, call);
    int result = enter(call, &arguments);
    va_end(arguments);
    return result;
}
