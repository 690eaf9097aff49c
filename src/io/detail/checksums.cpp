#include "io/detail/checksums.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <span>
#include <sstream>
#include <string_view>

namespace driftback::h5 {
namespace {

constexpr Count block_bytes = Count{1} << 22;
constexpr const char* attribute_name = "checksum";

/// The last bytes of a file. Before them stand the offset and the length of each variable, as 64-bit numbers.
struct TrailerEnd {
    std::uint32_t variables;
    std::uint32_t checksum;  // of the bytes before this struct, less those of the variables
    std::array<char, 8> mark;
};
constexpr std::array trailer_mark = {'d', 'b', 'c', 'h', 'e', 'c', 'k', '1'};
static_assert(sizeof(TrailerEnd) == 16 && sizeof(IdRange) == 16);

std::uint32_t checksum_between(std::istream& file, std::vector<IdRange> variables, Count end) {
    variables.push_back({end, 0});
    std::uint32_t sum = 0;
    Count at = 0;
    for (const IdRange variable : variables) {
        if (variable.first < at || variable.count < 0 || variable.count > end - variable.first)
            throw Failure("its list of checksums is wrong");
        sum = checksum_of(file, {at, variable.first - at}, sum);
        at = variable.end();
    }
    return sum;
}

}  // namespace

BlockSums::BlockSums(Count bytes) : bytes_(bytes), sums_(ceil_div(bytes, block_bytes)) {}

// A CRC is linear: that of a block is the XOR of those of its pieces, each shifted by the bytes that follow
// it.
void BlockSums::add(Count first, const void* data, Count bytes) {
    for (Count at = first; at < first + bytes;) {
        const Count block = at / block_bytes;
        const Count block_end = std::min((block + 1) * block_bytes, bytes_);
        const Count end = std::min(block_end, first + bytes);
        const uLong own = crc32_z(0, static_cast<const Bytef*>(data) + (at - first), end - at);
        sums_[block] ^= crc32_combine(own, 0, block_end - end);
        at = end;
    }
}

void BlockSums::combine(const Communicator& comm) {
    comm.reduce(std::span(sums_), MPI_BXOR);
}

void BlockSums::store(hid_t dataset) const {
    std::string text = fmt::format("crc32 {}", bytes_);
    for (const std::uint64_t sum : sums_) fmt::format_to(std::back_inserter(text), " {:08x}", sum);
    set_inline_attribute(dataset, attribute_name, text);
}

void append_trailer(const Path& path, std::vector<IdRange> variables) {
    std::erase_if(variables, [](IdRange variable) { return variable.count == 0; });
    std::ranges::sort(variables, {}, &IdRange::first);
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary | std::ios::ate);
    const auto append = [&](std::span<const std::byte> bytes) {
        if (!file.seekp(0, std::ios::end)
                 .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes))
                 .flush())
            fail_to_write(path, errno);
    };
    append(std::as_bytes(std::span(variables)));
    const TrailerEnd end{static_cast<std::uint32_t>(variables.size()),
                         checksum_between(file, variables, file.tellp()), trailer_mark};
    append(std::as_bytes(std::span(&end, 1)));
}

Id open_checked(const Path& path) {
    std::ifstream file = open_input(path, Count{1} << 62);
    TrailerEnd end{};
    const Count size = file.seekg(-Count{sizeof end}, std::ios::end).tellg();
    file.read(reinterpret_cast<char*>(&end), sizeof end);
    if (end.mark == trailer_mark) {
        std::vector<IdRange> variables(std::min<Count>(end.variables, 1 << 10));
        const Count bytes = std::ssize(variables) * Count{sizeof(IdRange)};
        file.seekg(size - bytes).read(reinterpret_cast<char*>(variables.data()), bytes);
        if (!file || checksum_between(file, variables, size) != end.checksum)
            throw Failure("the checksum of its names and attributes is wrong");
    }
    return open_to_read(path);
}

InputError unreadable(const Path& path, const Failure& failure) {
    return InputError(
        fmt::format("{} is damaged or cannot be read: {}", path.lexically_normal().string(), failure.what()));
}

CheckedDataset::CheckedDataset(hid_t file, const std::string& name)
    : id_(open_dataset(file, name)), name_(name) {
    const std::vector<hsize_t> shape = shape_of(id_);
    bytes_ = static_cast<Count>(H5Tget_size(Id(H5Dget_type(id_)))) *
             H5Sget_simple_extent_npoints(Id(H5Dget_space(id_)));
    std::istringstream words(text_attribute(id_, attribute_name).value_or(""));
    std::string method;
    Count covered = 0;
    // xarray copies the attribute to a part of the array, too.
    if (!(words >> method >> covered) || method != "crc32" || covered != bytes_ || bytes_ == 0 ||
        shape.empty())
        return;
    unverified_.assign(std::istream_iterator<std::string>(words), {});
    unverified_.resize(ceil_div(bytes_, block_bytes), "none");
    axis_ = shape.size() > 1 && shape[0] == 1 ? 1 : 0;
    row_bytes_ = bytes_ / static_cast<Count>(shape[axis_]);
}

void CheckedDataset::verify(IdRange rows) const {
    verify_bytes({rows.first * row_bytes_, rows.count * row_bytes_});
}

void CheckedDataset::verify_all() const {
    verify_bytes({0, bytes_});
}

void CheckedDataset::verify_bytes(IdRange bytes) const {
    const Count last = std::min(ceil_div(bytes.end(), block_bytes), std::ssize(unverified_));
    std::vector<Bytef> buffer;
    for (Count k = bytes.first / block_bytes; k < last; ++k) {
        if (unverified_[k].empty()) continue;
        const IdRange block = IdRange{k * block_bytes, block_bytes}.overlap({0, bytes_});
        const Count first = block.first / row_bytes_;
        const IdRange rows{first, ceil_div(block.end(), row_bytes_) - first};
        buffer.resize(rows.count * row_bytes_);
        read_slab(id_, axis_, rows, Id(H5Dget_type(id_)), buffer.data());
        const uLong sum = crc32_z(0, &buffer[block.first - first * row_bytes_], block.count);
        if (fmt::format("{:08x}", sum) != unverified_[k]) {
            throw Failure(
                fmt::format("the checksum of `{}` is wrong. If you changed it on purpose, delete its "
                            "attribute `checksum`",
                            name_));
        }
        unverified_[k].clear();
    }
}

}  // namespace driftback::h5
