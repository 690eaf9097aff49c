#pragma once

namespace driftback {

extern const char* const program_version;
extern const char* const program_commit;

}  // namespace driftback
