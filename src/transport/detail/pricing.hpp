#pragma once

#include <vector>

#include "parallel/communicator.hpp"
#include "transport/kd_tree.hpp"
#include "transport/transport.hpp"

namespace driftback::detail {

/// For each query point x, the few targets y_j of least c(x, y_j) − g_j, best first.
struct Prices {
    static constexpr int kept = 6;
    std::vector<Shortlist::Entry> entries;

    const Shortlist::Entry& at(Count query, int place) const { return entries[query * kept + place]; }
    /// f(x) = min_j c(x, y_j) − g_j
    std::vector<double> c_transform() const;
};

/// Checks every pair against a potential, by a tree search over the targets.
class Pricer {
public:
    Pricer(const Points& targets, Cost cost) : tree_(targets, 16), cost_(cost) {}

    /// The queries are shared among ranks and threads, and every rank gets all of the answers.
    Prices price(const Communicator& comm, const Points& queries, const std::vector<double>& g) const;

private:
    KdTree tree_;
    Cost cost_;
};

}  // namespace driftback::detail
