#include "io/dates.hpp"

#include <fmt/format.h>

#include <charconv>
#include <chrono>
#include <cmath>
#include <regex>

namespace driftback {

std::optional<double> days_of_date(std::string_view text) {
    static const std::regex form(
        R"((\d{4})[-/](\d\d?)(?:[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:Z|([+-])(\d\d):?(\d\d)?)?)?)?)");
    std::cmatch parts;
    if (text.size() > 40 || !std::regex_match(text.data(), text.data() + text.size(), parts, form))
        return std::nullopt;
    const auto part = [&]<class Number>(int index, Number value) {
        if (parts[index].matched) std::from_chars(parts[index].first, parts[index].second, value);
        return value;
    };
    const auto date = std::chrono::year(part(1, 0)) / part(2, 0) / part(3, 1);
    if (!date.ok() || part(4, 0) > 24 || part(5, 0) > 59 || part(6, 0) > 60) return std::nullopt;
    const int zone = (parts[7] == "-" ? -1 : 1) * (60 * part(8, 0) + part(9, 0));
    const double seconds = 60 * (60 * part(4, 0) + part(5, 0) - zone) + part(6, 0.0);
    return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) + seconds / 86'400;
}

std::string date_of_days(double days) {
    using namespace std::chrono;
    const sys_time<microseconds> moment(microseconds(std::llround(days * 86'400e6)));
    const sys_days midnight = floor<std::chrono::days>(moment);
    const year_month_day date(midnight);
    std::string text =
        fmt::format("{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
    if (moment == midnight) return text;
    const hh_mm_ss time(moment - midnight);
    text += fmt::format("T{:02}:{:02}:{:02}", time.hours().count(), time.minutes().count(),
                        time.seconds().count());
    return time.subseconds().count() == 0 ? text : fmt::format("{}.{:06}", text, time.subseconds().count());
}

}  // namespace driftback
