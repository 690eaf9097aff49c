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
                                           const Mixture& data);

}  // namespace driftback
