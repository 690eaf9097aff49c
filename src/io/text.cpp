#include "io/text.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace driftback {
namespace {

constexpr std::size_t longest_shown = 60;

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

std::string printable(std::string_view text) {
    std::string shown(text.substr(0, longest_shown));
    std::ranges::replace_if(shown, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
    std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
    return text.size() > longest_shown ? shown + "..." : shown;
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

bool is_utf8(std::string_view text) {
    std::string input(text);
    std::string output(4 * text.size(), '\0');
    char* from = input.data();
    char* to = output.data();
    std::size_t unread = input.size();
    std::size_t room = output.size();
    iconv_t converter = iconv_open("WCHAR_T", "UTF-8");
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    return unread == 0;
}

std::string nearest_word(std::string_view word, const std::vector<std::string>& candidates) {
    const std::string wanted = lower_case(printable(word));
    return std::ranges::min(candidates, {}, [&](const std::string& candidate) {
        const std::string lower = lower_case(printable(candidate));
        const std::size_t edits = edit_distance(wanted, lower);
        return std::pair(lower.starts_with(wanted) ? std::min<std::size_t>(edits, 2) : edits, edits);
    });
}

std::string quote(std::string_view text) {
    return "'" + printable(text) + "'";
}

std::string listed(const std::vector<std::string>& words) {
    constexpr std::size_t most = 16;
    std::string text;
    for (std::size_t i = 0; i < std::min(words.size(), most); ++i)
        text += (i > 0 ? ", " : "") + printable(words[i]);
    return words.size() > most ? fmt::format("{} and {} more", text, words.size() - most) : text;
}

std::string counted(std::int64_t count, const std::string& noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(double bytes) {
    for (const char* unit : {"bytes", "kB", "MB", "GB", "TB"}) {
        if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
        bytes /= 1000;
    }
    return fmt::format("{:.3g} PB", bytes);
}

}  // namespace driftback
