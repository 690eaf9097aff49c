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
    Pricer(const Points& targets, Cost cost);

    /// The queries are shared among ranks and threads, and every rank gets all of the answers.
    Prices price(const Communicator& comm, const Points& queries, const std::vector<double>& g) const;

private:
    void offer_cell(const double* x, IdRange cell, const double* g, Shortlist& list) const;

    KdTree tree_;
    Points coordinates_;  // a row for each axis, with spare room at its end, so that a cell is a few vectors
    Cost cost_;
};

}  // namespace driftback::detail
