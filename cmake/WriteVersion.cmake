# Runs at every build, and touches OUT only when the commit has changed.
execute_process(COMMAND git "--git-dir=${SOURCE}/.git" "--work-tree=${SOURCE}" describe --always --dirty --abbrev=12
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT "${OUT}" CONTENT [[
#include "app/version.hpp"
const char* const driftback::program_version = "@VERSION@";
const char* const driftback::program_commit = "@commit@";
]])
