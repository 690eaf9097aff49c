#include "app/build.hpp"

#include <fmt/format.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <array>
#include <fstream>
#include <string_view>

#include "app/version.hpp"
#include "core/backend.hpp"
#include "io/files.hpp"

namespace driftback {
namespace {

/// Libraries choose their code by the maker and the model, whatever the clock or the number of cores.
std::string kind_of_processor() {
#if defined(__x86_64__)
    std::array<unsigned, 3> maker{};
    std::array<unsigned, 4> words{};
    __get_cpuid(0, words.data(), maker.data(), &maker[2], &maker[1]);
    __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
    return fmt::format("{} {:x}", std::string_view(reinterpret_cast<const char*>(maker.data()), sizeof maker),
                       words[0] >> 4);
#else
    std::string model = "an unknown processor";
    std::getline(std::ifstream("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"), model);
    return model;
#endif
}

}  // namespace

std::string build_and_processor() {
    // One commit gives other bits with another compiler or other flags.
    std::ifstream program("/proc/self/exe", std::ios::binary);
    return fmt::format("{} (commit {}, program {:08x}, {}) on {}", program_version, program_commit,
                       checksum_of(program, {0, Count{1} << 40}), backend_name(), kind_of_processor());
}

}  // namespace driftback
