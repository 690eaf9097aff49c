#include "app/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "parallel/communicator.hpp"

namespace driftback {
namespace {

bool on_terminal() {
    static const bool answer = [] {
        if (isatty(STDERR_FILENO) != 0) return true;
        // mpirun gives its ranks a pipe, and copies from it to its own standard error.
        std::error_code ignored;
        const auto target = [&](const std::string& process) {
            return std::filesystem::read_symlink("/proc/" + process + "/fd/2", ignored).string();
        };
        std::string parent;
        parent = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", getppid()), ignored).filename();
        return (parent == "orterun" || parent == "prte") && target("self").starts_with("pipe:") &&
               target(std::to_string(getppid())).starts_with("/dev/pts/");
    }();
    return answer;
}

bool bar_shown = false;

/// Replaces the bar, if there is one.
void write(const std::string& text, bool is_bar) {
    if (!Communicator::world().is_root()) return;
    std::fputs(((bar_shown ? "\r\x1b[K" : "") + text).c_str(), stderr);
    bar_shown = is_bar;
}

std::string duration(double seconds) {
    if (seconds < 60) return fmt::format("{:.1f} s", seconds);
    const auto whole = std::llround(std::min(seconds, 1e12));
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void say(const std::string& message) {
    write(message + "\n", false);
}

Progress::Progress(std::string stage) : stage_(std::move(stage)), next_line_(on_terminal() ? 0.1 : 2) {}

Progress::~Progress() {
    write("", false);
}

std::string Progress::line(double done) const {
    const double rate = (done - first_done_.value_or(done)) / watch_.seconds();
    std::string text = fmt::format("{:<8}", stage_);
    if (on_terminal()) {
        const auto filled = static_cast<std::size_t>(20 * done / total_);
        text += fmt::format("[{:.<20}]", std::string(filled, '#'));
    }
    text += fmt::format("{:4.0f}%", std::floor(100 * done / total_));
    if (rate > 0 && !unit_.empty()) text += fmt::format("  {:8.2e} {}/s", rate, unit_);
    if (done >= total_) return text + "  in " + duration(watch_.seconds());
    return rate > 0 ? text + "  " + duration((total_ - done) / rate) + " left" : text;
}

void Progress::report(double done, double total, const std::string& unit) {
    if (!first_done_) {
        first_done_ = done;
        watch_ = {};
    }
    total_ = total;
    unit_ = unit;
    const double now = watch_.seconds();
    if (now < next_line_ || done >= total) return;
    next_line_ = now + (on_terminal() ? 0.1 : std::min(1.5 * now, 600.0));
    write(line(done) + (on_terminal() ? "" : "\n"), on_terminal());
}

void Progress::finish() {
    say(line(total_));
}

}  // namespace driftback
