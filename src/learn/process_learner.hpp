#pragma once

#include <algorithm>
#include <memory>

#include "learn/learner.hpp"
#include "learn/neural_process.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// With its first weights, in the source's units. The last of the hidden widths is that of r.
NeuralProcess fresh_process(const Training& training, const TaskSource& source, Aggregate aggregate,
                            double least_deviation);

/// Its networks are the encoder and the decoder. From a finite source they are those that did best on the
/// validation tasks, which it tries a hundred times. `training` and `source` must outlive it.
std::unique_ptr<Learner> make_process_learner(const Communicator& comm, const Training& training,
                                              const NeuralProcess& start, const TaskSource& source);

}  // namespace driftback
