// A program built on a login node may be started on an older compute node. This runs before all other code,
// and explains instead of dying of an illegal instruction.

#if defined(__x86_64__)

#include <cstdio>
#include <cstdlib>

namespace {

#define DRIFTBACK_REQUIRE(feature) missing = __builtin_cpu_supports(feature) ? missing : feature

__attribute__((target("arch=x86-64"))) void require_instructions() {
    __builtin_cpu_init();
    const char* missing = nullptr;
#ifdef __AVX512VBMI2__
    DRIFTBACK_REQUIRE("avx512vbmi2");
#endif
#ifdef __AVX512VBMI__
    DRIFTBACK_REQUIRE("avx512vbmi");
#endif
#ifdef __AVX512VL__
    DRIFTBACK_REQUIRE("avx512vl");
#endif
#ifdef __AVX512F__
    DRIFTBACK_REQUIRE("avx512f");
#endif
#ifdef __BMI2__
    DRIFTBACK_REQUIRE("bmi2");
#endif
#ifdef __FMA__
    DRIFTBACK_REQUIRE("fma");
#endif
#ifdef __AVX2__
    DRIFTBACK_REQUIRE("avx2");
#endif
#ifdef __AVX__
    DRIFTBACK_REQUIRE("avx");
#endif
    if (missing == nullptr) return;
    std::fputs("error: this driftback was built for processors with ", stderr);
    std::fputs(missing, stderr);
    std::fputs(", which this one lacks. Build it on this kind of node, or with the preset `portable`\n",
               stderr);
    std::_Exit(1);
}

// A constructor would be too late: those of shared libraries come first, and may call our copy of a template.
__attribute__((section(".preinit_array"), used)) void (*const before_libraries)() = require_instructions;

}  // namespace

#endif
