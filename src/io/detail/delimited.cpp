#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "io/dates.hpp"
#include "io/detail/doubts.hpp"
#include "io/detail/layout.hpp"
#include "io/detail/readers.hpp"
#include "io/text.hpp"

namespace driftback::detail {
namespace {

/// One pass over the rows.
class RowReader {
public:
    RowReader(const TableRequest& request, const Layout& layout, const std::vector<Column>& columns)
        : request_(request), layout_(layout), builder_(request, columns, "line"), dated_(request.dated) {
        for (const Record& record : layout.sample) {
            for (std::size_t c = 0; c < std::min(record.cells.size(), columns.size()); ++c) {
                if (columns[c].kind == Column::Kind::numbers) marks_.note(Cell(record.cells[c]));
            }
        }
    }

    void add(Record& record) {
        std::vector<std::string>& cells = record.cells;
        const std::size_t width = layout_.header.size();
        while (cells.size() > width && cells.back().empty()) cells.pop_back();
        if (cells.size() != width) {
            builder_.fail(
                record.line,
                fmt::format("the row that starts with {} has {}, but the table has {}{}", quote(cells[0]),
                            counted(std::ssize(cells), "cell"), counted(std::ssize(layout_.header), "column"),
                            cells.size() == width + 1
                                ? "; is there a stray separator, or a column of row names with no header?"
                                : ""));
        }
        values_.clear();
        for (const int c : builder_.needed()) values_.push_back(value_of(record, c));
        const int label = builder_.label_column();
        totals_.note(record, values_, label);
        builder_.add(values_, label < 0 || Cell(cells[label]).kind == Cell::Kind::missing ? "" : cells[label],
                     record.line);
    }

    Table finish() && {
        marks_.verify(builder_, request_.decimal_comma, layout_.header.size() > 1 ? layout_.separator : '\0');
        totals_.verify(builder_);
        Table table = std::move(builder_).finish();
        table.named = layout_.has_header;
        for (std::size_t k = 0; k < dated_.size(); ++k) {
            if (dated_[k].value_or(false)) table.dates.push_back(table.names[k]);
        }
        return table;
    }

private:
    /// Of the next needed column.
    double value_of(const Record& record, int column) {
        const std::string& text = record.cells[column];
        const auto refuse = [&](const char* cause) {
            builder_.fail(record.line, fmt::format("{} in column {} {}", quote(text),
                                                   quote(layout_.header[column]), cause));
        };
        const Cell cell(text);
        marks_.note_chosen(cell, text, record.line);
        const bool is_text = cell.kind == Cell::Kind::text;
        if (values_.size() >= dated_.size() || cell.kind == Cell::Kind::missing) {
            if (is_text) refuse("is not a number");
            return cell.value;
        }
        const std::optional<double> value = is_text ? days_of_date(text) : cell.value;
        if (!value) refuse("is not a number, or a date such as 2024-01-31 or 2024-01-31 12:00");
        if (std::exchange(dated_[values_.size()], is_text) == !is_text) refuse("mixes dates and numbers");
        return *value;
    }

    const TableRequest& request_;
    const Layout& layout_;
    TableBuilder builder_;
    DecimalMarks marks_;
    Totals totals_;
    std::vector<std::optional<bool>> dated_;  // for each column that may hold dates, whether it does
    std::vector<double> values_;
};

std::vector<Column> columns_by(const Layout& layout, const std::vector<Census>& censuses) {
    std::vector<Column> columns;
    columns.reserve(censuses.size());
    for (std::size_t c = 0; c < censuses.size(); ++c)
        columns.push_back({layout.header[c], censuses[c].kind(layout.has_header ? layout.header[c] : "")});
    return columns;
}

bool is_commented_row(const Record& comment, const Layout& layout) {
    const std::vector<std::string> cells = cells_in(comment.cells[0].substr(1), layout.separator);
    return cells.size() == layout.header.size() &&
           std::ranges::any_of(cells, [](const std::string& text) { return Cell(text).is_number(); });
}

/// `also` sees each row that has been read.
Table read_rows(const TableRequest& request, const Layout& layout, const std::vector<Column>& columns,
                const std::function<void(const Record&)>& also) {
    RowReader reader(request, layout, columns);
    Count remarks = layout.has_header ? -1 : 0;  // the header is not one
    Count commented_rows = 0;
    for_records(request.path, layout.separator, [&](Record& record) {
        const bool among_rows = record.line >= layout.first_line;
        if (among_rows && !record.is_comment) {
            reader.add(record);
            also(record);
        } else if (among_rows && is_commented_row(record, layout)) {
            ++commented_rows;
        } else {
            ++remarks;
        }
        return true;
    });
    Table table = std::move(reader).finish();
    table.remarks = remarks;
    table.commented_rows = commented_rows;
    return table;
}

}  // namespace

Table read_delimited(const TableRequest& request) {
    const Layout layout = find_layout(request);
    std::vector<Census> censuses(layout.header.size());
    for (const Record& record : layout.sample) {
        for (std::size_t c = 0; c < std::min(record.cells.size(), censuses.size()); ++c)
            censuses[c].note(Cell(record.cells[c]));
    }
    const std::vector<Column> presumed = columns_by(layout, censuses);

    // The first rows cannot show that a column stays empty or goes on counting. If not, it is read again.
    std::vector<std::size_t> doubtful;
    for (std::size_t c = 0; c < presumed.size(); ++c) {
        if (presumed[c].kind != Column::Kind::empty && presumed[c].kind != Column::Kind::counter) continue;
        doubtful.push_back(c);
        censuses[c] = {};
    }
    Table table = read_rows(request, layout, presumed, [&](const Record& record) {
        for (const std::size_t c : doubtful) censuses[c].note(Cell(record.cells[c]));
    });
    const std::vector<Column> found = columns_by(layout, censuses);
    if (found == presumed) return table;
    table = {};
    return read_rows(request, layout, found, [](const Record&) {});
}

}  // namespace driftback::detail
