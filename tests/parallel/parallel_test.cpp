#include <gmock/gmock.h>

#include <cmath>

#include "core/errors.hpp"
#include "core/streams.hpp"
#include "model/draw.hpp"
#include "parallel/digest.hpp"
#include "parallel/exact_sums.hpp"
#include "support/samples.hpp"

namespace driftback::test {
namespace {

TEST(Ownership, CoversEveryIdOnceInWholeBundles) {
    for (const Count total : {Count{1}, Count{256}, Count{1000003}, Count{1} << 40}) {
        for (const int ranks : {1, 3, 32, 1000}) {
            Count next = 0;
            for (int rank = 0; rank < ranks; ++rank) {
                const IdRange ids = owned_ids(total, rank, ranks);
                if (ids.count == 0) continue;
                EXPECT_EQ(ids.first, next);
                EXPECT_EQ(ids.first % bundle_size, 0);
                EXPECT_LE(ids.count, total / ranks + bundle_size);
                next = ids.end();
            }
            EXPECT_EQ(next, total);
        }
    }
}

TEST(SumsAcrossRanks, CancelExactlyInAnyOrder) {
    const Communicator comm = Communicator::world();
    const auto term = [](Count i) {
        return std::ldexp(uniform({1, Purpose::holdout}, i), 15 - static_cast<int>(i % 40));
    };
    constexpr Count n = 30000;
    ExactSums sums(2);
    for (Count i = comm.rank(); i < n; i += comm.size()) {
        sums.add(0, term(i));
        sums.add(0, -term((i * 7 + 1) % n));
        sums.add(1, -0.25 * static_cast<double>(i));
    }
    if (comm.is_root()) sums.add(0, 0x1p-70);
    sums.reduce(comm);
    EXPECT_EQ(sums[0], 0x1p-70);
    EXPECT_EQ(sums[1], -0.25 * n * (n - 1) / 2);
}

TEST(DigestAcrossRanks, IgnoresTheLayoutAndSeesOneBitOrASwap) {
    const auto digest = [](const Communicator& comm, const Points& points) {
        Field field("x", Scalar::float64, points.size(), 2, comm.owned(points.size()));
        field.copy_from_host(field.owned(), points[field.owned().first]);
        return digest_of(comm, field);
    };
    const Points points = draw(ring(), {1, Purpose::forward_start}, {0, 2001});
    const std::string whole = digest(Communicator::self(), points);
    EXPECT_EQ(digest(Communicator::world(), points), whole);
    Points flipped = points;
    flipped[2000][1] = std::nextafter(flipped[2000][1], 9);
    EXPECT_NE(digest(Communicator::world(), flipped), whole);
    Points swapped = points;
    std::swap_ranges(swapped[0], swapped[256], swapped[256]);
    EXPECT_NE(digest(Communicator::world(), swapped), whole);
}

TEST(ErrorsAcrossRanks, OneRanksErrorReachesAll) {
    const Communicator comm = Communicator::world();
    const auto fail_on_last = [&] {
        comm.together([&] {
            if (comm.rank() == comm.size() - 1) throw InputError("from the last");
            if (comm.is_root()) throw Error(ExitStatus::stopped, "a stop, which counts for less");
        });
    };
    EXPECT_THAT(fail_on_last, testing::Throws<Error>(testing::AllOf(
                                  testing::Property(&Error::what, testing::StrEq("from the last")),
                                  testing::Property(&Error::status, ExitStatus::bad_input))));
}

TEST(ErrorsAcrossRanks, LocalWorkMayNotCommunicate) {
    const Communicator comm = Communicator::world();
    EXPECT_THAT([&] { comm.together([&] { comm.any(true); }); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("a collective call")));
    const Communicator group = comm.split(comm.rank() % 2);
    EXPECT_THAT(
        [&] {
            comm.in_groups([&] {
                if (group.any(comm.is_root())) throw RunError("from the first group");
            });
        },
        testing::ThrowsMessage<Error>(testing::StrEq("from the first group")));
}

}  // namespace
}  // namespace driftback::test
