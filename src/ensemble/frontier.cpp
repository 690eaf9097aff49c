#include "ensemble/frontier.hpp"

#include <iterator>

namespace driftback {

Frontier::Frontier(IdRange owned, const std::vector<Mark>& marks) : end_(owned.end()) {
    for (const Mark& mark : marks) {
        const Count first = std::max(mark.first, owned.first);
        if (first < end_) steps_[first] = static_cast<int>(mark.step);
    }
}

std::vector<Frontier::Mark> Frontier::marks() const {
    std::vector<Mark> marks;
    marks.reserve(steps_.size());
    for (const auto& [first, step] : steps_) marks.push_back({first, step});
    return marks;
}

std::vector<Frontier::Run> Frontier::runs() const {
    std::vector<Run> runs;
    for (auto mark = steps_.begin(); mark != steps_.end(); ++mark) {
        const Count end = std::next(mark) == steps_.end() ? end_ : std::next(mark)->first;
        runs.push_back({{mark->first, end - mark->first}, mark->second});
    }
    return runs;
}

std::optional<Frontier::Run> Frontier::first_behind(int step) const {
    for (const Run& run : runs()) {
        if (run.step < step) return run;
    }
    return std::nullopt;
}

void Frontier::move(IdRange ids, int step) {
    const auto mark = steps_.find(ids.first);
    if (ids.end() < end_) steps_.emplace(ids.end(), mark->second);
    mark->second = step;
    if (mark != steps_.begin() && std::prev(mark)->second == step) steps_.erase(mark);
}

}  // namespace driftback
