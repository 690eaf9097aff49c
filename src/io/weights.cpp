#include "io/weights.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <bit>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <sstream>

#include "core/errors.hpp"
#include "io/detail/numbers.hpp"
#include "io/text.hpp"
#include "parallel/digest.hpp"

namespace driftback {
namespace {

using detail::half_at;
using detail::number_at;
using WeightsJson = nlohmann::json;

const char* const format_key = "driftback_format";
const char* const checksum_key = "checksum";

struct Tensor {
    std::vector<Count> shape;
    std::vector<double> values;
};

/// A layer's weights and biases.
using Layer = std::array<std::optional<Tensor>, 2>;

Tensor read_tensor(const Weights& file, const std::string& name, const WeightsJson& entry,
                   std::string_view data) {
    const std::string type = entry.at("dtype");
    if (type != "F16" && type != "BF16" && type != "F32" && type != "F64")
        file.fail(fmt::format("{} has the type {}, not F16, BF16, F32 or F64", quote(name), quote(type)));
    const Count width = type == "F64" ? 8 : (type == "F32" ? 4 : 2);
    Tensor tensor{entry.at("shape"), {}};
    if (tensor.shape.size() > 2 ||
        std::ranges::any_of(tensor.shape, [](Count n) { return n < 1 || n > most_width; }))
        file.fail(fmt::format("{} has the shape ({}), but a layer is a matrix of at most {} by {}",
                              quote(name), fmt::join(tensor.shape, ", "), most_width, most_width));
    const Count count =
        std::accumulate(tensor.shape.begin(), tensor.shape.end(), Count{1}, std::multiplies());
    const Count first = entry.at("data_offsets").at(0);
    const Count end = entry.at("data_offsets").at(1);
    if (first < 0 || end < first || end > std::ssize(data) || end - first != count * width)
        file.fail(fmt::format("is damaged or cut short: the numbers of {} are not all there", quote(name)));
    for (const char* at = data.data() + first; at < data.data() + end; at += width) {
        const double value = width == 8   ? number_at<double>(at)
                             : width == 4 ? number_at<float>(at)
                             : type == "F16"
                                 ? half_at(at)
                                 : std::bit_cast<float>(std::uint32_t{number_at<std::uint16_t>(at)} << 16);
        if (!std::isfinite(value)) file.fail(quote(name) + " holds a number that is not finite");
        tensor.values.push_back(value);
    }
    return tensor;
}

Mlp joined_layers(const Weights& file, const std::string& prefix, const std::map<int, Layer>& layers) {
    Mlp mlp;
    for (const auto& [index, layer] : layers) {
        const auto& [weight, bias] = layer;
        const std::string name = quote(fmt::format("{}{}.weight", prefix, index));
        if (!weight || weight->shape.size() != 2)
            file.fail(name + " is not a matrix. Only linear layers and activations can be read");
        const auto outputs = static_cast<int>(weight->shape[0]);
        if (mlp.widths.empty()) mlp.widths = {static_cast<int>(weight->shape[1])};
        if (weight->shape[1] != mlp.widths.back())
            file.fail(fmt::format("{} takes {} inputs, but the layer before it gives {}", name,
                                  weight->shape[1], mlp.widths.back()));
        if (bias && bias->shape != std::vector<Count>{outputs})
            file.fail(fmt::format("{} has {} outputs, but its bias has the shape ({})", name, outputs,
                                  fmt::join(bias->shape, ", ")));
        mlp.widths.push_back(outputs);
        mlp.parameters.insert(mlp.parameters.end(), weight->values.begin(), weight->values.end());
        mlp.parameters.resize(mlp.size());
        if (bias) std::ranges::copy(bias->values, mlp.parameters.end() - outputs);
    }
    return mlp;
}

/// The prefix, the index, and 0 for weights or 1 for biases.
std::tuple<std::string, int, int> parts_of_name(const Weights& file, const std::string& name) {
    const std::string stem = name.substr(0, name.rfind('.'));
    const std::size_t digits = stem.find_last_not_of("0123456789") + 1;
    if (digits == stem.size() || stem.size() - digits > 6 ||
        !(name.ends_with(".weight") || name.ends_with(".bias")))
        file.fail(fmt::format(
            "has the tensor {}, but those of a Sequential are named 0.weight, 0.bias, 2.weight and so on",
            quote(name)));
    return {stem.substr(0, digits), std::stoi(stem.substr(digits)), name.ends_with(".bias") ? 1 : 0};
}

}  // namespace

Weights::Weights(const std::string& kind, Scalar precision)
    : precision_(precision),
      metadata_{{format_key, std::to_string(weights_format)}, {"kind", kind}, {"format", "pt"}} {}

Weights::Weights(const Path& path) : path_(path) {
    std::ostringstream stream;
    stream << open_input(path, 20 * most_parameters).rdbuf();
    const std::string contents = std::move(stream).str();
    if (contents.starts_with("PK"))
        fail("is a zip archive, as torch.save writes. Use safetensors.torch.save_file");
    const std::uint64_t length = contents.size() < 8 ? 0 : number_at<std::uint64_t>(contents.data());
    if (length == 0 || length > contents.size() - 8) fail("is not a safetensors file, or is cut short");

    std::map<std::string, std::map<int, Layer>> layers;
    try {
        const auto shallow = [&](int depth, WeightsJson::parse_event_t, WeightsJson&) {
            if (depth > 8) fail("is damaged: its header is nested too deeply");
            return true;
        };
        const WeightsJson header = WeightsJson::parse(contents.substr(8, length), shallow);
        if (header.size() > 4 * most_layers + 1) fail(fmt::format("has more than {} layers", most_layers));
        Count numbers = 0;
        for (const auto& [name, entry] : header.items()) {
            if (name == "__metadata__") {
                if (!entry.is_null()) metadata_ = entry.get<decltype(metadata_)>();
                continue;
            }
            const auto [prefix, index, part] = parts_of_name(*this, name);
            const auto& tensor = layers[prefix][index].at(part) =
                read_tensor(*this, name, entry, std::string_view(contents).substr(8 + length));
            numbers += std::ssize(tensor->values);
            if (numbers > 2 * most_parameters)
                fail(fmt::format("has more than {} parameters", most_parameters));
            if (entry.at("dtype") == "F64") precision_ = Scalar::float64;
        }
    } catch (const WeightsJson::exception&) {
        fail("is damaged: its header is not that of a safetensors file");
    }
    for (const auto& [prefix, own] : layers) networks[prefix] = joined_layers(*this, prefix, own);
    if (networks.empty()) fail("holds no tensors");
    if (!is_own() && metadata_.contains(checksum_key) && metadata_.contains("kind"))
        fail(fmt::format("is damaged: its metadata have a checksum, but no `{}`", format_key));
    if (!is_own()) return;
    if (text(format_key) == "1") {
        digest_ = digest();
        metadata_.insert({{"table", unknown_table}, {"table_rows", "[]"}, {"holdout_by", "position"}});
    } else if (text(format_key) != std::to_string(weights_format))
        fail(fmt::format("has format {}, but this release reads up to {}", quote(text(format_key)),
                         weights_format));
    if (metadata_.contains(checksum_key) && text(checksum_key) != digest())
        fail(
            "is damaged: its checksum does not match. If you changed it on purpose, drop `checksum` from its "
            "metadata");
}

bool Weights::is_own() const {
    return metadata_.contains(format_key);
}

void Weights::require_kind(const std::string& kind) const {
    if (!is_own()) fail("lacks the metadata that driftback writes with a " + kind);
    if (text("kind") != kind) fail(fmt::format("holds a {}, not a {}", quote(text("kind")), quote(kind)));
}

std::string Weights::digest() const {
    if (!digest_.empty()) return digest_;
    std::string all;
    for (const auto& [prefix, mlp] : networks)
        all += fmt::format("{}{}{}", prefix, fmt::join(mlp.widths, " "),
                           hash_of(std::as_bytes(std::span(mlp.parameters))));
    for (const auto& [key, value] : metadata_)
        all += key == checksum_key ? "" : fmt::format("\n{}={}", key, value);
    return hash_of(std::as_bytes(std::span(all)));
}

void Weights::set_list(const std::string& key, const std::vector<double>& numbers) {
    set(key, WeightsJson(numbers).dump());
}

void Weights::set_list(const std::string& key, const std::vector<std::string>& texts) {
    set(key, WeightsJson(texts).dump());
}

const std::string& Weights::text(const std::string& key) const {
    if (!metadata_.contains(key)) fail("is damaged: its metadata lack " + quote(key));
    return metadata_.at(key);
}

std::vector<double> Weights::numbers(const std::string& key, Count count) const {
    const WeightsJson list = WeightsJson::parse(text(key), nullptr, false);
    if (!list.is_array() || (count >= 0 && std::ssize(list) != count) ||
        !std::ranges::all_of(list, &WeightsJson::is_number))
        fail(fmt::format("is damaged: {} in its metadata is not the list of numbers that its networks need",
                         quote(key)));
    return list;
}

std::vector<std::string> Weights::texts(const std::string& key) const {
    const WeightsJson list = WeightsJson::parse(text(key), nullptr, false);
    if (!list.is_array() || !std::ranges::all_of(list, &WeightsJson::is_string))
        fail(fmt::format("is damaged: {} in its metadata is not a list of texts", quote(key)));
    return list;
}

int Weights::choice(const std::string& key, const std::vector<std::string>& words) const {
    const auto found = std::ranges::find(words, text(key));
    if (found == words.end())
        fail(fmt::format("has {} = {}, which is none of {}", key, quote(text(key)), listed(words)));
    return static_cast<int>(found - words.begin());
}

std::string Weights::bytes() const {
    WeightsJson header = {{"__metadata__", metadata_}};
    header["__metadata__"][checksum_key] = digest();
    std::string data;
    for (const auto& [prefix, mlp] : networks) {
        auto next = mlp.parameters.begin();
        const auto append = [&](const std::string& name, std::vector<int> shape) {
            const std::size_t first = data.size();
            with_real(precision_, [&]<class Real>(Real) {
                const std::vector<Real> values(next,
                                               next + Count{shape[0]} * (shape.size() > 1 ? shape[1] : 1));
                data.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Real));
                next += std::ssize(values);
            });
            header[name] = {{"dtype", precision_ == Scalar::float32 ? "F32" : "F64"},
                            {"shape", shape},
                            {"data_offsets", {first, data.size()}}};
        };
        for (int l = 0; l < mlp.layers(); ++l) {
            append(fmt::format("{}{}.weight", prefix, 2 * l), {mlp.widths[l + 1], mlp.widths[l]});
            append(fmt::format("{}{}.bias", prefix, 2 * l), {mlp.widths[l + 1]});
        }
    }
    std::string text = header.dump();
    text.resize((text.size() + 7) / 8 * 8, ' ');
    const std::uint64_t length = text.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data;
}

void Weights::fail(const std::string& cause) const {
    throw InputError(fmt::format("{}: {}", path_.string(), cause));
}

}  // namespace driftback
