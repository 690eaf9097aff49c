#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace driftback {

/// The days since 1970-01-01 of a date in ISO 8601, such as 2024-01-31 or 2024-01-31T12:00:00Z. Slashes may
/// stand for the hyphens and a space for the T. A time with no zone is taken as UTC.
std::optional<double> days_of_date(std::string_view text);

/// The inverse, to a microsecond. Midnight is left out.
std::string date_of_days(double days);

}  // namespace driftback
