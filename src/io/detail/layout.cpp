#include "io/detail/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

using Records = std::vector<Record>;

/// In order of precedence: a file with tabs or semicolons may well have commas too, as decimal marks.
constexpr std::string_view separators = "\t;, ";

Records first_records(const Path& path, char separator) {
    Records records;
    for_records(path, separator, [&](Record& record) {
        // NumPy writes its header as a comment.
        std::string& first = record.cells.front();
        if (first == "#" && separator == ' ' && record.cells.size() > 1) {
            record.cells.erase(record.cells.begin());
        } else if (first.starts_with("# ")) {
            first.erase(0, 2);
        }
        records.push_back(record);
        return records.size() < 200;
    });
    return records;
}

std::size_t commonest_width(const Records& records) {
    std::map<std::size_t, int> counts;
    std::size_t best = 0;
    for (const Record& record : records) {
        if (++counts[record.cells.size()] >= counts[best]) best = record.cells.size();
    }
    return best;
}

std::vector<bool> numeric_columns(std::span<const Record> records, std::size_t width) {
    std::vector<int> numbers(width);
    std::vector<int> texts(width);
    for (const Record& record : records) {
        for (std::size_t c = 0; c < std::min(width, record.cells.size()); ++c) {
            const Cell::Kind kind = Cell(record.cells[c]).kind;
            numbers[c] += kind == Cell::Kind::number ? 1 : 0;
            // Titles and the header come before any number, and say nothing about the column.
            texts[c] += kind == Cell::Kind::text && (numbers[c] > 0 || &record == &records.back()) ? 1 : 0;
        }
    }
    std::vector<bool> numeric(width);
    for (std::size_t c = 0; c < width; ++c) numeric[c] = numbers[c] >= texts[c] && numbers[c] > 0;
    return numeric;
}

Layout with_header(char separator, const Records& records, std::size_t header) {
    Layout layout{separator,
                  records[header].cells,
                  {},
                  {records.begin() + std::ptrdiff_t(header) + 1, records.end()},
                  records[header].line + 1,
                  true};
    while (layout.header.back().empty()) layout.header.pop_back();
    layout.numeric = numeric_columns(layout.sample, layout.header.size());
    return layout;
}

/// The header is the first row that has all of the requested names.
std::optional<Layout> by_names(const TableRequest& request, char separator, const Records& records) {
    const bool one_column = commonest_width(records) == 1;
    for (std::size_t r = 0; r < records.size() && !request.columns.empty(); ++r) {
        if (records[r].cells.size() == 1 && !one_column) continue;
        std::set<std::string> names;
        for (const std::string& cell : records[r].cells) names.insert(lower_case(cell));
        const auto present = [&](const std::string& name) { return names.contains(lower_case(name)); };
        if (std::ranges::all_of(request.columns, present)) return with_header(separator, records, r);
    }
    return std::nullopt;
}

bool is_data(const Record& record, const std::vector<bool>& numeric) {
    if (record.cells.size() < numeric.size()) return false;
    for (std::size_t c = 0; c < numeric.size(); ++c) {
        if (numeric[c] && Cell(record.cells[c]).is_number()) return true;
    }
    return false;
}

/// How many columns a row would name as a header; 0 if too few. An index may go without a name.
std::size_t names_in(const Record& record, std::size_t width) {
    const std::vector<std::string>& cells = record.cells;
    const auto is_word = [](const std::string& text) { return Cell(text).kind == Cell::Kind::text; };
    const std::size_t names = std::ranges::count_if(cells, is_word) + (cells[0].empty() ? 1 : 0);
    return names >= std::min<std::size_t>(width, 2) && cells.size() + 1 >= width ? names : 0;
}

/// The header is the fullest row above the first row of numbers. There may be none.
std::optional<Layout> by_content(char separator, const Records& records) {
    const std::size_t width = commonest_width(records);
    const std::vector<bool> numeric = numeric_columns(records, width);
    std::optional<std::size_t> header;
    std::size_t fullest = 0;
    for (std::size_t r = 0; r < records.size(); ++r) {
        if (is_data(records[r], numeric)) {
            if (header) return with_header(separator, records, *header);
            const Records sample(records.begin() + std::ptrdiff_t(r), records.end());
            return Layout{separator, default_names(static_cast<int>(width)), numeric, sample, records[r].line,
                          false};
        }
        // A title can be as full as a narrow header, or fuller if it has commas, so there the later row wins.
        const std::size_t names = std::min(names_in(records[r], width), width);
        if (names > fullest ||
            (names > 0 && names == fullest && (width <= 2 || records[*header].cells.size() != width))) {
            header = r;
            fullest = names;
        }
    }
    return std::nullopt;
}

bool all_whole(std::span<const Record> records) {
    return std::ranges::all_of(records, [](const Record& record) {
        return std::ranges::all_of(record.cells,
                                   [](const std::string& cell) { return Cell(cell).mark == 0; });
    });
}

/// Whether a row's numbers would do as the names of columns: 0, 1, … as pandas writes them, or years.
bool could_be_header(const Layout& layout) {
    const auto numbers_of = [](const Record& record) {
        std::vector<double> numbers;
        for (const std::string& text : record.cells) {
            if (const Cell cell(text); cell.is_number()) numbers.push_back(cell.mark == 0 ? cell.value : -1);
        }
        return numbers;
    };
    const auto all_years = [&](const Record& record) {
        return std::ranges::all_of(numbers_of(record),
                                   [](double number) { return number >= 1800 && number <= 2200; });
    };
    const std::vector<double> first = numbers_of(layout.sample.front());
    bool counts_up = first.size() > 1 && !all_whole(layout.sample);
    for (std::size_t c = 0; c < first.size(); ++c)
        counts_up = counts_up && first[c] == static_cast<double>(c);
    return counts_up || (all_years(layout.sample.front()) && !all_years(layout.sample.back()));
}

/// Rows such as 1,5 may be one number or two.
bool could_be_one_column(const Layout& layout) {
    return layout.separator == ',' && !layout.has_header && layout.header.size() == 2 &&
           all_whole(layout.sample);
}

void refuse_if_ambiguous(const TableRequest& request, const Layout& layout, bool under_a_title) {
    if (layout.has_header || !request.columns.empty()) return;
    const auto fail = [&](const char* doubt) {
        return InputError(fmt::format("{}, line {}: {}", request.path.string(), layout.first_line, doubt));
    };
    if (could_be_header(layout)) {
        throw fail(
            "this may be a header or the first point. Set `columns` to names from it, or to x, y, … if it is "
            "a point");
    }
    if (under_a_title && could_be_one_column(layout)) {
        throw fail(
            "this may be one column with decimal commas or two under a title. Set `decimal_comma = true`, or "
            "`columns` to x and y");
    }
}

}  // namespace

Layout find_layout(const TableRequest& request) {
    std::vector<std::pair<char, Records>> readings;
    std::optional<InputError> unreadable;
    for (const char separator : separators) {
        try {
            readings.emplace_back(separator, first_records(request.path, separator));
        } catch (const InputError& error) {
            unreadable = error;  // under the wrong separator quotes may well not pair up
        }
    }
    if (!readings.empty() && readings[0].second.empty())
        throw InputError(request.path.string() + ": is empty");

    std::optional<Layout> best;
    for (const auto& [separator, records] : readings) {
        std::optional<Layout> layout = by_names(request, separator, records);
        if (layout &&
            (!best || (best->header.size() == 1 && layout->header.size() > 1 && separator != ' '))) {
            best = std::move(layout);
        }
    }
    if (best) return *best;

    for (const bool several_columns : {true, false}) {
        for (const auto& [separator, records] : readings) {
            if ((commonest_width(records) > 1) != several_columns) continue;
            if (std::optional<Layout> layout = by_content(separator, records)) {
                if (request.decimal_comma && could_be_one_column(*layout)) continue;
                refuse_if_ambiguous(request, *layout, records.front().line < layout->first_line);
                return *layout;
            }
        }
    }
    if (unreadable) throw InputError(*unreadable);
    throw InputError(request.path.string() +
                     ": has no rows of numbers separated by commas, semicolons, tabs or spaces");
}

}  // namespace driftback::detail
