#pragma once

#include <algorithm>
#include <memory>

#include "learn/learner.hpp"
#include "model/units.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

struct WganTraining {
    Training training;
    int latent = 0;
    int critic_steps = 5;
    double penalty = 0;
};

/// A trained generator. `units` take its output to the SDE's, as the "user's".
struct Generator {
    Mlp mlp;
    Scalar precision{};
    Units units;

    /// The samples with these ids.
    Points operator()(std::uint64_t seed, IdRange ids) const;
};

/// What the networks see: the data less their mean, over one length for all components, so that distances
/// keep their shape. Here the SDE's units are the "user's".
Units wgan_units(const Mixture& data);

/// Adds to a critic's gradient that of `weight` Σ max(|∇f| − 1, 0)² over the inputs of `pass`, and returns
/// that sum. `pass` keeps curvatures.
template <class Real>
double add_penalty(const Network<Real>& critic, int samples, double weight, Pass<Real>& pass,
                   Pass<Real>& tangent, Real* gradient);

/// Its networks are the generator and the critic. The arguments must outlive it.
std::unique_ptr<Learner> make_wgan_learner(const Communicator& comm, const WganTraining& settings,
                                           const Mixture& data, const Units& units);

/// Keeps the generator under which rows that it has not seen are likeliest. A distance would not do, since
/// copies of the other rows are as near to them as new samples are.
std::unique_ptr<Learner> with_best_generator(std::unique_ptr<Learner> learner, const WganTraining& settings,
                                             const Mixture& rows, const Units& units);

}  // namespace driftback
