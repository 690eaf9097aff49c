#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "core/field.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// A 128-bit hash of a global array that does not depend on who holds which rows: the sum over bundles of
/// XXH3-128 of a bundle's bytes, seeded with its index.
class Digest {
public:
    /// `rows` starts at a bundle, and ends at one or at the end of the array.
    void add(IdRange rows, Count row_bytes, const void* data);
    /// Collective.
    std::string hex(const Communicator& comm) const;

private:
    std::array<std::uint64_t, 2> sum_{};
};

/// XXH3-128, in hexadecimal.
std::string hash_of(std::span<const std::byte> bytes);

std::string digest_of(const Communicator& comm, const Field& field);

}  // namespace driftback
