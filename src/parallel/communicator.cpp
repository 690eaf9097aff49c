#include "parallel/communicator.hpp"

#include <exception>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "core/errors.hpp"
#include "parallel/failure.hpp"

namespace driftback {
namespace {

/// Marks the work of `together`, while it lives.
struct LocalWork {
    static inline int depth = 0;

    LocalWork() { ++depth; }
    LocalWork(const LocalWork&) = delete;
    LocalWork& operator=(const LocalWork&) = delete;
    ~LocalWork() { --depth; }
};

}  // namespace

IdRange owned_ids(Count total, int rank, int ranks) {
    const IdRange bundles = even_part(ceil_div(total, bundle_size), rank, ranks);
    return IdRange{bundles.first * bundle_size, bundles.count * bundle_size}.overlap({0, total});
}

Communicator::Communicator(MPI_Comm handle, bool owned) : handle_(handle), owned_(owned) {
    MPI_Comm_rank(handle_, &rank_);
    MPI_Comm_size(handle_, &size_);
}

Communicator::Communicator(Communicator&& other) noexcept
    : handle_(other.handle_),
      owned_(std::exchange(other.owned_, false)),
      rank_(other.rank_),
      size_(other.size_) {}

Communicator::~Communicator() {
    // Freeing is collective, and an exception may be this rank's alone.
    if (owned_ && std::uncaught_exceptions() == 0) MPI_Comm_free(&handle_);
}

MPI_Comm Communicator::handle() const {
    if (LocalWork::depth > 0 && handle_ != MPI_COMM_SELF)
        throw std::logic_error("a collective call was made inside work that a rank may fail alone");
    return handle_;
}

Communicator Communicator::split(int colour) const {
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split(handle(), colour, rank_, &part);
    return {part, true};
}

Communicator Communicator::node() const {
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split_type(handle(), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &part);
    return {part, true};
}

void Communicator::broadcast_bytes(void* data, Count bytes, int root) const {
    for_pieces({0, bytes}, Count{1} << 30, [&](IdRange piece) {
        MPI_Bcast(static_cast<char*>(data) + piece.first, static_cast<int>(piece.count), MPI_BYTE, root,
                  handle());
    });
}

namespace {

/// An MPI type for one item.type, while it lives.
struct ItemType {
    MPI_Datatype type{};

    explicit ItemType(int bytes) {
        MPI_Type_contiguous(bytes, MPI_BYTE, &type);
        MPI_Type_commit(&type);
    }
    ItemType(const ItemType&) = delete;
    ItemType& operator=(const ItemType&) = delete;
    ~ItemType() { MPI_Type_free(&type); }
};

std::vector<int> offsets_of(const std::vector<int>& counts) {
    std::vector<int> offsets(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
    return offsets;
}

}  // namespace

void Communicator::gather_items(const void* mine, Count count, int item_bytes, int root,
                                const std::function<void*(Count)>& allocate) const {
    const int my_count = static_cast<int>(count);
    std::vector<int> counts(size_);
    MPI_Allgather(&my_count, 1, MPI_INT, counts.data(), 1, MPI_INT, handle());
    const std::vector<int> offsets = offsets_of(counts);
    void* all = root == everyone || root == rank_ ? allocate(offsets.back() + counts.back()) : nullptr;

    const ItemType item(item_bytes);
    if (root == everyone) {
        MPI_Allgatherv(mine, my_count, item.type, all, counts.data(), offsets.data(), item.type, handle());
    } else {
        MPI_Gatherv(mine, my_count, item.type, all, counts.data(), offsets.data(), item.type, root, handle());
    }
}

void Communicator::exchange(const void* out, const std::vector<int>& sent, void* in,
                            const std::vector<int>& received, int item_bytes) const {
    const ItemType item(item_bytes);
    MPI_Alltoallv(out, sent.data(), offsets_of(sent).data(), item.type, in, received.data(),
                  offsets_of(received).data(), item.type, handle());
}

void Communicator::share(void* items, const std::vector<int>& counts, int item_bytes) const {
    const ItemType item(item_bytes);
    MPI_Allgatherv(MPI_IN_PLACE, 0, item.type, items, counts.data(), offsets_of(counts).data(), item.type,
                   handle());
}

void Communicator::together(const std::function<void()>& work) const {
    in_groups([&] {
        const LocalWork local;
        work();
    });
}

void Communicator::in_groups(const std::function<void()>& work) const {
    Failure failure{0, ""};
    try {
        work();
    } catch (...) {
        failure = Failure::current();
    }
    // A fault outranks a request to stop, after which the state would be saved.
    const int precedence =
        failure.status == 0 ? 2 : (failure.status == static_cast<int>(ExitStatus::stopped) ? 1 : 0);
    int least = precedence * size_ + rank_;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &least, 1, MPI_INT, MPI_MIN, handle(), &request);
    if (failure.status != 0) failure.await_others(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (least >= 2 * size_) return;
    const int first = least % size_;
    MPI_Bcast(&failure.status, 1, MPI_INT, first, handle());
    broadcast(failure.message, first);
    throw Error(static_cast<ExitStatus>(failure.status), failure.message);
}

void Communicator::on_root(const std::function<void()>& work) const {
    together([&] {
        if (is_root()) work();
    });
}

}  // namespace driftback
