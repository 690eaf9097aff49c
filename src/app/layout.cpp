#include "app/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace driftback {

std::string table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths(rows[0].size());
    for (const Row& row : rows) {
        for (std::size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
    }
    std::string text;
    for (const Row& row : rows) {
        for (std::size_t c = 0; c < row.size(); ++c) text += fmt::format("{:<{}}", row[c], widths[c] + 3);
        text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
    }
    return text + "\n";
}

std::string with_error(double value, double error) {
    if (error == 0) return fmt::format("{:.6g}", value);
    const int decimals = 1 - static_cast<int>(std::floor(std::log10(error)));
    if (decimals >= 0 && decimals <= 8) return fmt::format("{0:.{2}f} ± {1:.{2}f}", value, error, decimals);
    const int digits =
        decimals + 1 + static_cast<int>(std::floor(std::log10(std::max(std::abs(value), error))));
    return fmt::format("{:.{}g} ± {:.2g}", value, std::min(digits, 15), error);
}

Row with_errors(double value, double error, double step_error) {
    if (step_error <= std::max(3 * error, 1e-9 * std::abs(value)))
        return {with_error(value, error), fmt::format("{:.2g}", step_error)};
    return {with_error(value, std::hypot(error, step_error)), fmt::format("{:.2g} (leads)", step_error)};
}

std::string paragraph(std::string text) {
    constexpr std::size_t width = 100;
    for (std::size_t start = 0; text.size() - start > width;) {
        const std::size_t space = text.rfind(' ', start + width);
        if (space == std::string::npos || space < start) break;
        text[space] = '\n';
        start = space + 1;
    }
    return text + "\n";
}

std::string estimate_table(const std::string& title,
                           const std::vector<std::pair<std::string, Json>>& entries) {
    std::vector<Row> rows = {{title, "value"}};
    std::string withheld;
    for (const auto& [label, entry] : entries) {
        if (is_withheld(entry)) {
            withheld +=
                paragraph(fmt::format("{} is withheld: {}.", label, entry["reason"].get<std::string>()));
        } else if (!entry.is_null()) {
            rows.push_back({label, with_error(entry["value"], entry["stderr"])});
            if (!entry.contains("step_error")) continue;
            rows.front().resize(3, "step error");
            const Row cells = with_errors(entry["value"], entry["stderr"], entry["step_error"]);
            rows.back() = {label, cells[0], cells[1]};
        }
    }
    return (rows.size() > 1 ? table(rows) : "") + withheld;
}

}  // namespace driftback
