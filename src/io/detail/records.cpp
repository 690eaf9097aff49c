#include "io/detail/records.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

constexpr Count most_file_bytes = 8'000'000'000;
constexpr Count most_record_bytes = 16'000'000;

struct Collector {
    bool drop_empty;
    Record record;
    bool complete = false;

    static void on_cell(void* data, std::size_t size, void* self) {
        auto& collector = *static_cast<Collector*>(self);
        std::string_view text(static_cast<const char*>(data), size);
        text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
        text.remove_suffix(text.size() - (text.find_last_not_of(" \t") + 1));
        if (!text.empty() || !collector.drop_empty) collector.record.cells.emplace_back(text);
    }

    static void on_record(int, void* self) { static_cast<Collector*>(self)->complete = true; }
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
    csv_parser parser{};
    csv_init(&parser, 0);
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, 1 << 16);

    Collector collector{separator == ' ', {1, {}}};
    Record& record = collector.record;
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
        csv_parse(&parser, line.data(), line.size(), Collector::on_cell, Collector::on_record, &collector);
        if (!collector.complete) continue;
        const bool blank = std::ranges::all_of(record.cells, &std::string::empty);
        if (!blank && !visit(record)) return;
        record.cells.clear();
        collector.complete = false;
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
