#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/ids.hpp"

namespace driftback {

/// How many steps each of a rank's particles has taken. A run can then stop in the middle of a pass over a
/// huge ensemble, and go on with the ids dealt out to ranks in another way.
class Frontier {
public:
    /// Particles from `first` up to the next mark have taken `step` steps.
    struct Mark {
        Count first;
        Count step;
    };
    struct Run {
        IdRange ids;
        int step;
    };

    /// `marks` are in order, start at id 0, and may cover other ranks' ids too.
    Frontier(IdRange owned, const std::vector<Mark>& marks);

    std::vector<Mark> marks() const;
    std::vector<Run> runs() const;
    /// The first run that has not reached `step`.
    std::optional<Run> first_behind(int step) const;
    /// `ids` is the start of a run, or all of it.
    void move(IdRange ids, int step);

private:
    Count end_;
    std::map<Count, int> steps_;
};

}  // namespace driftback
