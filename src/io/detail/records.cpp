#include "io/detail/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <regex>
#include <utility>

#include "core/errors.hpp"
#include "io/text.hpp"
#include "io/text_file.hpp"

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

/// `line` starts with its first character that is not blank.
bool is_comment(std::string_view line) {
    if (line[0] == '#') {
        // A cell may be a colour, or a spreadsheet's error in any language.
        static const std::regex cell(R"((#[0-9a-fA-F]{6}|#N/[AD]|#NV|#[^ !?]{3,16}[!?])([,;\t].*)?)");
        const std::string_view start = line.substr(0, std::min<std::size_t>(line.find_first_of("\r\n"), 20));
        return !std::regex_match(start.begin(), start.end(), cell);
    }
    // These may also start the first of a row's cells, as in `@name 1 2` or `% fat,1,2`.
    if (line[0] != '@' && line[0] != '%' && line[0] != '!') return false;
    if (line.starts_with("@ ")) return true;
    return line.find_first_of(line[1] == ' ' ? ",;\t" : ",;\t0123456789") == std::string_view::npos;
}

/// The number in C's notation, from a spreadsheet's or Fortran's: +1, −1, 1,5, 1.5D+02 or 1.5-120.
std::string respelled(std::string_view text) {
    std::string digits(text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text);
    if (digits.starts_with("−")) digits.replace(0, std::string_view("−").size(), "-");
    const std::size_t mark = digits.find_first_of(".,");
    if (mark == std::string::npos) return digits;
    digits[mark] = '.';
    const std::size_t after = digits.find_first_not_of("0123456789", mark + 1);
    if (after == std::string::npos) return digits;
    if (digits[after] == 'D' || digits[after] == 'd') digits[after] = 'e';
    // Fortran drops the letter from an exponent of three digits, and writes one digit or none before the
    // point.
    if ((digits[after] == '-' || digits[after] == '+') && digits.size() == after + 4 &&
        digits[after + 1] != '0' && mark <= (digits[0] == '-' ? 2 : 1))
        digits.insert(after, "e");
    return digits;
}

}  // namespace

std::vector<std::string> cells_in(const std::string& line, char separator) {
    std::vector<std::string> cells;
    if (!Splitter(separator).split(line + '\n', cells)) cells.clear();
    return cells;
}

void for_records(const Path& path, char separator, const std::function<bool(Record&)>& visit) {
    TextFile file(path, most_file_bytes);
    Splitter splitter(separator);
    Record record{1, {}};
    const auto fail = [&](const char* cause) {
        return InputError(fmt::format("{}, line {}: {}", path.string(), record.line, cause));
    };
    std::string line;
    Count record_bytes = 0;
    for (Count number = 1; file.read_line(line, most_record_bytes); ++number) {
        const std::size_t start = line.find_first_not_of(" \t\r\n");
        if (record_bytes == 0 && start == std::string::npos) continue;
        const bool starts_record = record_bytes == 0;
        if (starts_record) record.line = number;
        if (line.contains('\0'))
            throw fail("this has a NUL byte, so it is not text; save the table as CSV in UTF-8");
        record_bytes += std::ssize(line);
        if (record_bytes > most_record_bytes)
            throw fail("the row is over the limit of 16 MB; is a quote left open?");
        if (!line.ends_with('\n')) line.push_back('\n');
        record.is_comment = starts_record && is_comment(std::string_view(line).substr(start));
        if (record.is_comment) {
            record.cells = {line.substr(start, line.find_first_of("\r\n") - start)};
        } else if (!splitter.split(line, record.cells)) {
            continue;
        }
        const bool blank = std::ranges::all_of(record.cells, &std::string::empty);
        if (!blank && !visit(record)) return;
        record.cells.clear();
        record_bytes = 0;
    }
    if (record_bytes > 0) throw fail("a quote is opened and never closed");
}

bool Cell::parse(std::string_view digits) {
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || stop != digits.data() + digits.size()) return false;
    kind = std::isnan(value) ? Kind::missing : Kind::number;
    if (const std::size_t at = digits.find('.'); at != std::string::npos) {
        mark = '.';
        const std::size_t lead = digits.starts_with('-') ? 1 : 0;
        may_be_grouped = digits.size() == at + 4 && at > lead && at <= lead + 3 && digits[lead] != '0' &&
                         digits.find_first_of("eE") == std::string_view::npos;
    }
    return true;
}

Cell::Cell(std::string_view text) {
    if (parse(text)) return;
    if (parse(respelled(text))) {
        if (text.contains(',')) mark = ',';
        return;
    }
    static constexpr std::array<std::string_view, 8> blanks = {"",     "na",   "n/a",  "#n/a",
                                                               "<na>", "null", "none", "missing"};
    value = std::numeric_limits<double>::quiet_NaN();
    if (std::ranges::contains(blanks, lower_case(text))) kind = Kind::missing;
}

}  // namespace driftback::detail
