#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace driftback {

std::string lower_case(std::string_view text);
bool is_utf8(std::string_view text);

/// The candidate with the fewest edits from `word`, ignoring case. Completing the word counts as at most two.
std::string nearest_word(std::string_view word, const std::vector<std::string>& candidates);

/// For a message: in quotes, cut short if long, with control characters replaced.
std::string quote(std::string_view text);

/// For a message: "a, b, c", cut short if there are many.
std::string listed(const std::vector<std::string>& words);

/// "1 row", "2 rows".
std::string counted(std::int64_t count, const std::string& noun);

/// For example "1.6 GB".
std::string format_bytes(double bytes);

}  // namespace driftback
