#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/field.hpp"
#include "io/files.hpp"
#include "network/mlp.hpp"

namespace driftback {

/// Format 1 held rows out by position, and its generators did not record their table.
inline constexpr int weights_format = 2;

/// A safetensors file of perceptrons, each with the names that a PyTorch `Sequential` gives: 0.weight,
/// 0.bias, 2.weight, and so on. Every failure is an InputError that names the file.
class Weights {
public:
    /// For a file of ours, of this kind of model.
    Weights(const std::string& kind, Scalar precision);
    /// Reads float16, bfloat16, float32 and float64. The networks have no activation yet.
    explicit Weights(const Path& path);

    /// The `table` of a model that does not record it.
    static constexpr const char* unknown_table = "unknown";

    /// By the start that their names share, such as "encoder.".
    std::map<std::string, Mlp> networks;

    Scalar precision() const { return precision_; }
    /// Whether its metadata are ours.
    bool is_own() const;
    void require_kind(const std::string& kind) const;
    /// Of the networks and the metadata.
    std::string digest() const;

    void set(const std::string& key, std::string text) { metadata_[key] = std::move(text); }
    void set_list(const std::string& key, const std::vector<double>& numbers);
    void set_list(const std::string& key, const std::vector<std::string>& texts);

    bool has(const std::string& key) const { return metadata_.contains(key); }
    const std::string& text(const std::string& key) const;
    /// There must be `count` of them, unless that is negative.
    std::vector<double> numbers(const std::string& key, Count count = -1) const;
    std::vector<std::string> texts(const std::string& key) const;
    /// The place of the entry among `words`.
    int choice(const std::string& key, const std::vector<std::string>& words) const;

    /// The contents of the file.
    std::string bytes() const;

    [[noreturn]] void fail(const std::string& cause) const;

private:
    Path path_;
    std::string digest_;  // as it was read, if it has been migrated since
    Scalar precision_ = Scalar::float32;
    std::map<std::string, std::string> metadata_;
};

}  // namespace driftback
