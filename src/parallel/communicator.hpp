#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/ids.hpp"

namespace driftback {

/// The ids that a rank owns out of `total`: consecutive whole bundles. It may own none.
IdRange owned_ids(Count total, int rank, int ranks);

/// A group of ranks. All but the accessors are collective.
class Communicator {
public:
    static Communicator world() { return {MPI_COMM_WORLD, false}; }
    static Communicator self() { return {MPI_COMM_SELF, false}; }

    Communicator(Communicator&& other) noexcept;
    Communicator& operator=(Communicator&&) = delete;
    ~Communicator();

    /// For a collective call. It is an error inside `together`.
    MPI_Comm handle() const;
    int rank() const { return rank_; }
    int size() const { return size_; }
    bool is_root() const { return rank_ == 0; }
    IdRange owned(Count total) const { return owned_ids(total, rank_, size_); }

    /// The ranks that pass the same colour.
    Communicator split(int colour) const;
    /// The ranks that share this one's memory.
    Communicator node() const;

    /// Combines `values` element by element, and leaves the result on every rank.
    template <class T>
    void reduce(std::span<T> values, MPI_Op operation) const {
        MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), type_of<T>(), operation,
                      handle());
    }

    template <class T>
    T reduced(T value, MPI_Op operation) const {
        reduce(std::span(&value, 1), operation);
        return value;
    }

    bool any(bool condition) const { return reduced<Count>(condition ? 1 : 0, MPI_MAX) != 0; }

    /// Gives every rank the root's string or vector.
    template <class Container>
    void broadcast(Container& values, int root = 0) const {
        auto size = static_cast<Count>(values.size());
        MPI_Bcast(&size, 1, MPI_INT64_T, root, handle());
        values.resize(size);
        broadcast_bytes(values.data(), size * sizeof(values[0]), root);
    }

    /// Every rank's items in rank order, on `root` or, if that is `everyone`, on all ranks.
    template <class T>
    std::vector<T> concatenate(const std::vector<T>& mine, int root = everyone) const {
        std::vector<T> all;
        gather_items(mine.data(), mine.size(), sizeof(T), root, [&](Count count) {
            all.resize(count);
            return all.data();
        });
        return all;
    }

    /// Items of `item_bytes` each. To each rank r go `sent[r]` of them, in rank order, and from it come
    /// `received[r]`.
    void exchange(const void* out, const std::vector<int>& sent, void* in, const std::vector<int>& received,
                  int item_bytes) const;
    /// Each rank r holds `counts[r]` of the items, in their place in rank order. Afterwards all hold all.
    void share(void* items, const std::vector<int>& counts, int item_bytes) const;

    /// Runs work that may fail on some ranks only, and does not communicate. If it fails, every rank throws
    /// the same error, and a fault comes before a stop. A rank that has failed waits only briefly (see
    /// failure.hpp).
    void together(const std::function<void()>& work) const;
    /// The same for work that only the root does.
    void on_root(const std::function<void()>& work) const;

    /// The same for work that is collective on groups that were split from this one. The error of a whole
    /// group reaches all ranks. A rank that fails without its group ends the job.
    void in_groups(const std::function<void()>& work) const;

    static constexpr int everyone = -1;

private:
    Communicator(MPI_Comm handle, bool owned);

    template <class T>
    static MPI_Datatype type_of() {
        if constexpr (std::is_same_v<T, double>) {
            return MPI_DOUBLE;
        } else if constexpr (std::is_same_v<T, Count>) {
            return MPI_INT64_T;
        } else {
            static_assert(std::is_same_v<T, std::uint64_t>);
            return MPI_UINT64_T;
        }
    }

    void broadcast_bytes(void* data, Count bytes, int root) const;
    void gather_items(const void* mine, Count count, int item_bytes, int root,
                      const std::function<void*(Count)>& allocate) const;

    MPI_Comm handle_;
    bool owned_;
    int rank_ = 0;
    int size_ = 1;
};

}  // namespace driftback
