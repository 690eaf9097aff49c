#include "io/detail/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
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

/// The start of a file, cut by one separator.
struct Start {
    char separator;
    Records records;
    Records comments;
};

Start start_of(const Path& path, char separator) {
    constexpr std::size_t most_records = 200;
    constexpr std::size_t most_bytes = 1 << 26;
    Start start{separator, {}, {}};
    std::array<std::size_t, 2> bytes{};  // of the records, and of the comments
    for_records(path, separator, [&](Record& record) {
        std::size_t& own = bytes[record.is_comment ? 1 : 0];
        if (own < most_bytes) (record.is_comment ? start.comments : start.records).push_back(record);
        for (const std::string& cell : record.cells) own += sizeof(Record) + cell.size();
        return start.records.size() < most_records && bytes[0] < most_bytes;
    });
    return start;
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

/// Of a table whose header is `names`, on that line.
Layout with_header(const Start& start, std::vector<std::string> names, Count line) {
    while (names.back().empty()) names.pop_back();
    const auto first = std::ranges::upper_bound(start.records, line, {}, &Record::line);
    return {start.separator, std::move(names), {first, start.records.end()}, line + 1, true};
}

/// The ways in which a comment can be cut into one cell for each column. NumPy's header may have spaces above
/// rows that have commas, and the mark may be a part of the first name.
std::vector<std::vector<std::string>> cuts_of(const Record& comment, char separator, std::size_t width) {
    const std::string& line = comment.cells[0];
    const std::string text = line.substr(std::min(line.find_first_not_of(line[0]), line.size()));
    std::vector cuts = {cells_in(text, separator), cells_in(text, ' '), cells_in(text, '\t'),
                        cells_in(text, ','), cells_in(line, separator)};
    if (separator == '\t' && text.starts_with('\t')) cuts.push_back(cells_in(text.substr(1), separator));
    std::erase_if(cuts, [&](const auto& cells) {
        return cells.size() != width || std::ranges::all_of(cells, &std::string::empty);
    });
    return cuts;
}

/// False if the request names none.
bool has_columns(const TableRequest& request, const std::vector<std::string>& cells) {
    if (request.columns.empty()) return false;
    std::set<std::string> names;
    for (const std::string& cell : cells) names.insert(lower_case(cell));
    return std::ranges::all_of(request.columns,
                               [&](const std::string& name) { return names.contains(lower_case(name)); });
}

/// The header is the first row that has all of the requested names, or else such a comment.
std::optional<Layout> by_names(const TableRequest& request, const Start& start) {
    if (request.columns.empty()) return std::nullopt;
    const std::size_t width = commonest_width(start.records);
    for (const Record& record : start.records) {
        if ((record.cells.size() > 1 || width == 1) && has_columns(request, record.cells))
            return with_header(start, record.cells, record.line);
    }
    for (const Record& comment : start.comments) {
        for (const std::vector<std::string>& cells : cuts_of(comment, start.separator, width)) {
            if (has_columns(request, cells) && comment.line < start.records[0].line)
                return with_header(start, cells, comment.line);
        }
    }
    return std::nullopt;
}

/// The nearest comment above the rows that has a name for each column. One such as `seed 42` or `dt = 0.1`
/// has none, and neither do those above the commands of an xvg file.
std::optional<Layout> by_comment(const Start& start, Count first_line, std::size_t width) {
    const auto is_name = [](const std::string& cell) {
        const std::vector<std::string> words = cells_in(cell, ' ');
        return cell.empty() ||
               (cell.find_first_not_of("#%!*-_ ") != std::string::npos && !cell.contains('=') &&
                !words.empty() && !words[0].ends_with(':') && Cell(words.back()).kind == Cell::Kind::text);
    };
    for (auto comment = start.comments.rbegin(); comment != start.comments.rend(); ++comment) {
        if (comment->line > first_line) continue;
        if (comment->cells[0][0] == '@') break;
        for (const std::vector<std::string>& cells : cuts_of(*comment, start.separator, width)) {
            if (std::ranges::all_of(cells, is_name)) return with_header(start, cells, first_line - 1);
        }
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

/// Whether its numbers are 0, 1, …, as pandas names columns by default.
bool counts_its_cells(const Record& record) {
    int next = 0;
    for (const std::string& cell : record.cells) {
        if (Cell(cell).is_number() && cell != std::to_string(next++)) return false;
    }
    return next > 0;
}

/// Such names beside that of an index, which is empty or a word, cannot be a row of numbers. Nor can any
/// beside an empty cell above an index from 0.
bool heads_an_index(std::span<const Record> records, const std::vector<bool>& numeric) {
    const std::string& first = records[0].cells[0];
    if (first.empty() && records.size() > 2 && records[1].cells[0] == "0" && records[2].cells[0] == "1")
        return true;
    return counts_its_cells(records[0]) &&
           (first.empty() || (numeric[0] && Cell(first).kind == Cell::Kind::text));
}

/// The header is the fullest row above the first row of numbers, or else a comment. There may be none.
std::optional<Layout> by_content(const TableRequest& request, const Start& start) {
    const Records& records = start.records;
    const std::size_t width = commonest_width(records);
    const std::vector<bool> numeric = numeric_columns(records, width);
    std::optional<std::size_t> header;
    std::size_t fullest = 0;
    for (std::size_t r = 0; r < records.size(); ++r) {
        if (is_data(records[r], numeric)) {
            if (!header && heads_an_index(std::span(records).subspan(r), numeric)) header = r;
            if (header) return with_header(start, records[*header].cells, records[*header].line);
            Layout bare{start.separator, default_names(static_cast<int>(width)),
                        Records(records.begin() + std::ptrdiff_t(r), records.end()), records[r].line, false};
            // One who asks for x and y does not take the comment for a header.
            if (has_columns(request, bare.header)) return bare;
            return by_comment(start, records[r].line, width).value_or(bare);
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

/// Whether the first row's numbers would do as the names of columns: pandas's, years, or different whole
/// numbers above rows that all have decimals.
bool could_be_header(std::span<const Record> rows) {
    if (rows.size() < 2) return false;
    const auto all_years = [](const Record& record) {
        return std::ranges::all_of(record.cells, [](const std::string& text) {
            const Cell cell(text);
            return !cell.is_number() || (cell.mark == 0 && cell.value >= 1800 && cell.value <= 2200);
        });
    };
    const auto is_whole = [](const Record& record) { return all_whole({&record, 1}); };
    const std::vector<std::string>& first = rows[0].cells;
    const bool stands_out =
        is_whole(rows[0]) && rows.size() > 3 && std::ranges::none_of(rows.subspan(1), is_whole) &&
        std::ranges::count_if(first, [](const std::string& text) { return Cell(text).is_number(); }) > 1 &&
        std::set(first.begin(), first.end()).size() == first.size();
    return counts_its_cells(rows[0]) || (all_years(rows[0]) && !all_years(rows.back())) || stands_out;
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
    if (could_be_header(layout.sample)) {
        throw fail(
            "this may be a header or the first point. Set `columns` (or --columns) to names from it, or to "
            "x, y, … if it is a point. Or give the file a header of words");
    }
    if (under_a_title && could_be_one_column(layout)) {
        throw fail(
            "this may be one column with decimal commas or two under a title. Set `decimal_comma = true`, or "
            "`columns` to x and y");
    }
}

}  // namespace

Layout find_layout(const TableRequest& request) {
    std::vector<Start> starts;
    std::optional<InputError> unreadable;
    for (const char separator : separators) {
        try {
            starts.push_back(start_of(request.path, separator));
        } catch (const InputError& error) {
            unreadable = error;  // under the wrong separator quotes may well not pair up
        }
    }
    if (std::ranges::any_of(starts, [](const Start& start) { return start.records.empty(); })) {
        throw InputError(request.path.string() +
                         (starts[0].comments.empty()
                              ? ": is empty"
                              : ": has only comments. Put a first cell that starts with # in double quotes"));
    }

    std::optional<Layout> best;
    for (const Start& start : starts) {
        std::optional<Layout> layout = by_names(request, start);
        if (layout &&
            (!best || (best->header.size() == 1 && layout->header.size() > 1 && start.separator != ' '))) {
            best = std::move(layout);
        }
    }
    if (best) return *best;

    for (const bool several_columns : {true, false}) {
        for (const Start& start : starts) {
            if ((commonest_width(start.records) > 1) != several_columns) continue;
            if (std::optional<Layout> layout = by_content(request, start)) {
                if (request.decimal_comma && could_be_one_column(*layout)) continue;
                refuse_if_ambiguous(request, *layout, start.records.front().line < layout->first_line);
                return *layout;
            }
        }
    }
    if (unreadable) throw InputError(*unreadable);
    throw InputError(
        request.path.string() +
        ": has no rows of numbers separated by commas, semicolons, tabs or spaces. A number has no "
        "unit and no thousands separator");
}

}  // namespace driftback::detail
