// Kokkos for CUDA links the driver's library, which a node without a GPU lacks, and then the program could
// not even be loaded. So in a build for GPUs `driftback` is this starter. Where there is no driver, it puts
// the toolkit's stub in its place, which reports that there is no GPU.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

int main(int, char** argv) {
    if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
        const char* others = std::getenv("LD_PRELOAD");
        setenv("LD_PRELOAD",
               (std::string(others != nullptr ? others : "") + ":" DRIFTBACK_DRIVER_STUB).c_str(), 1);
    }
    std::error_code ignored;
    const auto program =
        std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("driftback-cuda");
    execv(program.c_str(), argv);
    std::perror(("error: cannot start " + program.string()).c_str());
    return 1;
}
