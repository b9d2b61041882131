// An auditor for glibc's dynamic loader (see rtld-audit(7)). It gives a program the stand-ins in place of CUDA's
// runtime and driver, whatever its RPATH says. Unlike LD_PRELOAD, it adds nothing to a process that asks for neither.
//
// It is loaded into every process of the command, so it uses the C library alone.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

namespace {

struct StandIn {
    const char* real_name;
    const char* file;
};

constexpr StandIn kStandIns[] = {
    {"libcudart.so.12", "libcudart12.so"},
    {"libcudart.so.13", "libcudart13.so"},
    {"libcuda.so", "libnodriver.so"},
};

char stand_in_path[PATH_MAX];

const char* file_name(const char* path) {
    const char* slash = std::strrchr(path, '/');
    return slash == nullptr ? path : slash + 1;
}

bool starts_with(const char* text, const char* start) { return std::strncmp(text, start, std::strlen(start)) == 0; }

// Python has stand-ins of its own, and may use a real GPU. PyTorch, for one, must not believe that it has found one.
bool is_python() {
    char program[PATH_MAX] = {};
    return readlink("/proc/self/exe", program, sizeof program - 1) > 0 && starts_with(file_name(program), "python");
}

}  // namespace

extern "C" {

// The first version has all that is needed, and every glibc accepts it.
unsigned la_version(unsigned /*offered*/) { return 1; }

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned flag) {
    for (const StandIn& stand_in : kStandIns) {
        Dl_info self{};
        if (flag == LA_SER_ORIG && starts_with(file_name(name), stand_in.real_name) && !is_python() &&
            dladdr(stand_in_path, &self) != 0) {
            const auto folder_length = static_cast<int>(file_name(self.dli_fname) - self.dli_fname);
            std::snprintf(stand_in_path, sizeof stand_in_path, "%.*s%s", folder_length, self.dli_fname, stand_in.file);
            return stand_in_path;
        }
    }
    return const_cast<char*>(name);
}

}  // extern "C"
