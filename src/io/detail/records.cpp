#include "io/detail/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

constexpr Count most_file_bytes = 8'000'000'000;
constexpr Count most_record_bytes = 16'000'000;

/// Cuts lines into cells as RFC 4180 does. Blanks around a cell are dropped, and a quote that neither opens
/// nor closes a cell is text.
class Splitter {
public:
    explicit Splitter(char separator) : separator_(separator) {}

    /// Adds the cells that end in `line`, which has its line break. False if a quoted one goes on.
    bool split(std::string_view line, std::vector<std::string>& cells) {
        for (std::size_t at = 0;; ++at) {
            if (!quoted_) {
                at = past_blanks(line, at);
                quoted_ = line[at] == '"';
                at += quoted_ ? 1 : 0;
            }
            if (quoted_) {
                at = read_quoted(line, at);
                if (quoted_) return false;
                add(std::exchange(text_, {}), cells);
            } else {
                const std::size_t start = at;
                while (!ends_cell(line[at])) ++at;
                add(line.substr(start, at - start), cells);
            }
            if (line[at] != separator_) return true;
        }
    }

private:
    bool ends_cell(char c) const { return c == separator_ || c == '\n' || c == '\r'; }

    std::size_t past_blanks(std::string_view line, std::size_t at) const {
        while ((line[at] == ' ' || line[at] == '\t') && line[at] != separator_) ++at;
        return at;
    }

    /// Returns where the cell or the line ends.
    std::size_t read_quoted(std::string_view line, std::size_t at) {
        for (; at < line.size(); ++at) {
            if (line[at] == '"') {
                const std::size_t next = past_blanks(line, at + 1);
                quoted_ = !ends_cell(line[next]);
                if (!quoted_) return next;
                if (line[at + 1] == '"') ++at;
            }
            text_.push_back(line[at]);
        }
        return at;
    }

    void add(std::string_view text, std::vector<std::string>& cells) const {
        text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
        text.remove_suffix(text.size() - (text.find_last_not_of(" \t") + 1));
        if (!text.empty() || separator_ != ' ') cells.emplace_back(text);
    }

    char separator_;
    bool quoted_ = false;
    std::string text_;  // of a quoted cell, so far
};

/// Reads up to and including the next LF, CR or CRLF.
bool read_line(std::streambuf& input, std::string& line) {
    line.clear();
    for (int c = input.sbumpc(); c != EOF; c = input.sbumpc()) {
        line.push_back(static_cast<char>(c));
        if (c == '\n' || (c == '\r' && input.sgetc() != '\n') || std::ssize(line) > most_record_bytes) break;
    }
    return !line.empty();
}

}  // namespace

void for_records(const Path& path, char separator, const std::function<bool(Record&)>& visit) {
    std::ifstream stream = open_input(path, most_file_bytes);
    Splitter splitter(separator);
    Record record{1, {}};
    const auto fail = [&](const char* cause) {
        return InputError(fmt::format("{}, line {}: {}", path.string(), record.line, cause));
    };
    std::string line;
    Count record_bytes = 0;
    for (Count number = 1; read_line(*stream.rdbuf(), line); ++number) {
        if (number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
        if (record_bytes == 0 && line.find_first_not_of(" \t\r\n") == std::string::npos) continue;
        if (record_bytes == 0) record.line = number;
        if (line.find('\0') != std::string::npos)
            throw fail("this is not UTF-8 text; save the table as CSV in UTF-8");
        record_bytes += std::ssize(line);
        if (record_bytes > most_record_bytes)
            throw fail("the row is over the limit of 16 MB; is a quote left open?");
        if (!line.ends_with('\n')) line.push_back('\n');
        if (!splitter.split(line, record.cells)) continue;
        const bool blank = std::ranges::all_of(record.cells, &std::string::empty);
        if (!blank && !visit(record)) return;
        record.cells.clear();
        record_bytes = 0;
    }
    if (record_bytes > 0) throw fail("a quote is opened and never closed");
}

Cell::Cell(std::string_view text) {
    std::string digits(text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text);
    if (digits.starts_with("−")) digits.replace(0, std::string_view("−").size(), "-");
    if (const std::size_t at = digits.find_first_of(".,"); at != std::string::npos) {
        mark = std::exchange(digits[at], '.');
        const std::size_t lead = digits.starts_with('-') ? 1 : 0;
        may_be_grouped = digits.size() == at + 4 && at > lead && at <= lead + 3 && digits[lead] != '0';
    }
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    if (error == std::errc() && stop == end) {
        kind = std::isnan(value) ? Kind::missing : Kind::number;
        return;
    }
    static constexpr std::array<std::string_view, 8> blanks = {"",     "na",   "n/a",  "#n/a",
                                                               "<na>", "null", "none", "missing"};
    mark = 0;
    value = std::numeric_limits<double>::quiet_NaN();
    if (std::ranges::find(blanks, lower_case(text)) != blanks.end()) kind = Kind::missing;
}

}  // namespace driftback::detail
