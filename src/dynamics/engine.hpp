#pragma once

#include <array>
#include <compare>
#include <memory>
#include <optional>
#include <vector>

#include "core/field.hpp"
#include "core/streams.hpp"
#include "formula/program.hpp"
#include "score/score.hpp"

namespace driftback {

inline constexpr int most_fields = 4;
/// The columns of these, one field after another, are a routine's variables. A field of width 0 is null.
using FieldSet = std::array<Field*, most_fields>;

struct NoiseSource {
    Stream stream;
    int normals = 0;  // in each step
    int split = 1;    // see PathNoise
};

/// What is done to a particle in each step.
struct Routine {
    std::array<int, most_fields> widths{};
    std::vector<Assignment> assignments;
    std::array<NoiseSource, noise_sources> noise{};
    ScoreSource score = {};
    /// Whether a value that is not finite is a divergence.
    bool watched = false;
    /// A variable that is other than zero once steps no longer change the particle.
    std::optional<int> frozen = {};
};

/// A particle that stopped being finite. Steps count from 1.
struct Divergence {
    Count step;
    Count id;

    auto operator<=>(const Divergence&) const = default;
};

/// Runs a routine where kernels run, taking each block through many steps while it stays in cache.
class Engine {
public:
    virtual ~Engine() = default;

    /// The most steps for one call of `run`. It bounds the tables of time-dependent terms, and the time that
    /// one block takes.
    virtual int window() const = 0;

    /// The fewest particles that keep every thread busy.
    virtual Count full_load() const = 0;

    /// Roughly the arithmetic operations of one step of one particle. It is the same on every machine.
    virtual double cost() const = 0;

    virtual void set_times(std::vector<double> times) = 0;

    /// Takes the particles `ids` from times[from] to times[to]. The bits do not depend on how ids and steps
    /// are cut into calls. Returns the earliest divergence, if any; that particle is then still as it was at
    /// `from`.
    virtual std::optional<Divergence> run(const FieldSet& fields, IdRange ids, int from, int to) = 0;
};

std::unique_ptr<Engine> make_engine(const Routine& routine, std::vector<double> times, Scalar precision);

}  // namespace driftback
