#pragma once

// Critical values of one-sided tests.

#include <span>
#include <vector>

namespace driftback {

/// The value that a standard normal exceeds with this chance.
double normal_critical_value(double chance);

/// The same for Student's t with at least 4 degrees of freedom.
double student_critical_value(double chance, double freedom);

/// The same for the mean of `count` draws of a law that is known only by `sample`. The law is taken to be a
/// shifted gamma law, as a sum of squares of normals nearly is. The result allows for the sample's own error.
double critical_value(double chance, std::span<const double> sample, int count);

/// The same for the root mean square of a distance over batches, from its values for a perfect sampler.
double threshold_of(std::vector<double> floors, int batches, double chance);

}  // namespace driftback
