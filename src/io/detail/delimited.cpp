#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "io/detail/layout.hpp"
#include "io/detail/table_builder.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

/// A point or comma is read as the decimal mark. This catches the files in which it groups thousands instead.
class DecimalMarks {
public:
    /// Other columns than the chosen ones are evidence too.
    void note(const Cell& cell) {
        if (cell.mark != 0 && !cell.may_be_grouped)
            (cell.mark == ',' ? sure_of_comma_ : sure_of_point_) = true;
    }

    void note_chosen(const Cell& cell, const std::string& text, Count line) {
        note(cell);
        std::optional<Example>& first = cell.mark == ',' ? comma_ : point_;
        if (cell.mark != 0 && !first) first = Example{text, line};
    }

    void verify(const TableBuilder& builder, bool told_comma) const {
        if (comma_ && point_) {
            const auto& [early, late] =
                std::minmax(*comma_, *point_, [](auto& a, auto& b) { return a.line < b.line; });
            builder.fail(late.line,
                         fmt::format("{} and {} on line {} have different marks. Use one decimal mark, "
                                     "and no thousands separators",
                                     quote(late.text), quote(early.text), early.line));
        }
        if (comma_ && !sure_of_comma_ && !told_comma) {
            builder.fail(comma_->line,
                         fmt::format("{} may have a decimal comma or a thousands separator. Set "
                                     "`decimal_comma = true`, or save the file without separators",
                                     quote(comma_->text)));
        }
        if (point_ && (told_comma || (sure_of_comma_ && !sure_of_point_))) {
            builder.fail(point_->line,
                         fmt::format("{} has a point, but the decimal mark is a comma. Save the file "
                                     "without thousands separators",
                                     quote(point_->text)));
        }
    }

private:
    struct Example {
        std::string text;
        Count line;
    };

    std::optional<Example> comma_;
    std::optional<Example> point_;
    bool sure_of_comma_ = false;
    bool sure_of_point_ = false;
};

}  // namespace

Table read_delimited(const TableRequest& request) {
    const Layout layout = find_layout(request);
    TableBuilder builder(request, layout.header, layout.numeric, "line");
    DecimalMarks marks;
    for (const Record& record : layout.sample) {
        for (std::size_t c = 0; c < std::min(record.cells.size(), layout.numeric.size()); ++c) {
            if (layout.numeric[c]) marks.note(Cell(record.cells[c]));
        }
    }

    std::vector<double> values;
    for_records(request.path, layout.separator, [&](Record& record) {
        if (record.line < layout.first_line) return true;
        std::vector<std::string>& cells = record.cells;
        while (cells.size() > layout.header.size() && cells.back().empty()) cells.pop_back();
        if (cells.size() != layout.header.size()) {
            builder.fail(
                record.line,
                fmt::format("the row that starts with {} has {} cells, but the table has {} columns{}",
                            quote(cells[0]), cells.size(), layout.header.size(),
                            cells.size() == layout.header.size() + 1
                                ? "; is there a stray separator, or a column of row names with no header?"
                                : ""));
        }
        values.clear();
        for (const int c : builder.needed()) {
            const Cell cell(cells[c]);
            if (cell.kind == Cell::Kind::text) {
                builder.fail(record.line, fmt::format("{} in column {} is not a number", quote(cells[c]),
                                                      quote(layout.header[c])));
            }
            marks.note_chosen(cell, cells[c], record.line);
            values.push_back(cell.value);
        }
        const int label = builder.label_column();
        builder.add(values, label < 0 || Cell(cells[label]).kind == Cell::Kind::missing ? "" : cells[label],
                    record.line);
        return true;
    });
    marks.verify(builder, request.decimal_comma);
    Table table = std::move(builder).finish();
    table.named = layout.has_header;
    return table;
}

}  // namespace driftback::detail
