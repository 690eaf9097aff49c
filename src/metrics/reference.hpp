#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "core/streams.hpp"
#include "measure/moments.hpp"
#include "model/domain.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// Points of the data p, and of a sampler q.
struct Pair {
    Points p;
    Points q;
};

/// How a measure cuts the two sides into batches.
struct Sizes {
    Count p;
    Count q;
    int batches = 1;
};

/// What a sample is measured against, and what a perfect sampler would give in its place. Each result depends
/// only on the seed and the arguments. Nothing communicates.
class Reference {
public:
    enum class Kind {
        law,       // any number of independent draws can be had
        held_out,  // draws of a few rows of a table, whose sampling error no number of draws takes away
        file,      // another sample, each row of which is used once
    };

    virtual ~Reference() = default;

    virtual Kind kind() const = 0;
    /// Of a file, or those that are held out.
    virtual Count rows() const { return std::numeric_limits<Count>::max(); }
    /// The mixture that p is, if it is one exactly.
    virtual const Mixture* mixture() const { return nullptr; }
    /// Whether that has a mode for each row of a table.
    virtual bool is_table() const { return false; }
    /// Why p has no density, or nothing.
    virtual std::string why_no_density() const { return ""; }

    /// Of p's columns.
    virtual Units mean_and_deviation() const = 0;
    /// These do not change when rows change sides, so a measure may depend on them.
    virtual Moments pooled_moments() const = 0;

    /// The points of p with these ids.
    virtual Points points(IdRange ids) const = 0;
    /// Points of p from a random part of the rows behind the first `size`: one in `parts` of them.
    virtual Points part(Count trial, Count size, int parts) const;
    /// Both sides of a trial, if the sampler were perfect.
    virtual Pair perfect(Count trial, Sizes sizes) const = 0;
    /// Roughly the nanoseconds that this takes, whatever the sizes.
    virtual double cost() const { return 0; }
    /// A few points that are as far out as so many draws hold with this chance, if they seldom do.
    virtual Points rare_points(Count /*draws*/, double /*chance*/) const { return {}; }
    /// A perfect sampler's trial for clouds that are read a piece at a time. Not for a file.
    virtual Pair perfect_piece(Count trial, IdRange ids) const;
};

/// The arguments of these must outlive the result. Draws are left as `walls` would leave them.
std::unique_ptr<Reference> law_reference(const Mixture& law, std::uint64_t seed,
                                         const Confinement& walls = {});

/// `law` has a mode for each row, all of one shape.
std::unique_ptr<Reference> table_reference(const Mixture& law, std::uint64_t seed,
                                           const Confinement& walls = {});

/// The same with the first `held` modes held out. A perfect sampler draws from the others, and each trial
/// splits the modes anew.
std::unique_ptr<Reference> held_out_reference(const Mixture& all, Count held, std::uint64_t seed,
                                              const Confinement& walls = {});

/// Rows of p and of q, each in random order. Each trial deals the pooled rows anew: a permutation test.
std::unique_ptr<Reference> file_reference(const Points& p, const Points& q, std::uint64_t seed);

/// `count` of the numbers below `size`, in random order.
std::vector<Count> random_choice(Stream stream, Count trial, Count size, Count count);

Points rows_of(const Points& points, std::span<const Count> rows);

}  // namespace driftback
