#include "parallel/digest.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

namespace driftback {

void Digest::add(IdRange rows, Count row_bytes, const void* data) {
    for_pieces(rows, bundle_size, [&](IdRange bundle) {
        const char* bytes = static_cast<const char*>(data) + (bundle.first - rows.first) * row_bytes;
        const XXH128_hash_t hash =
            XXH3_128bits_withSeed(bytes, bundle.count * row_bytes, bundle.first / bundle_size);
        sum_[0] += hash.high64;
        sum_[1] += hash.low64;
    });
}

std::string Digest::hex(const Communicator& comm) const {
    auto total = sum_;
    comm.reduce(std::span<std::uint64_t>(total), MPI_SUM);
    return fmt::format("{:016x}{:016x}", total[0], total[1]);
}

std::string hash_of(std::span<const std::byte> bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string digest_of(const Communicator& comm, const Field& field) {
    Digest digest;
    field.for_host_pieces(
        [&](IdRange piece, const void* rows) { digest.add(piece, field.row_bytes(), rows); });
    return digest.hex(comm);
}

}  // namespace driftback
