// The steps between indexing a data set and splitting it. A wrong argument throws std::invalid_argument.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/data_set.hpp"

namespace signet::io {

// `choice` lists names and ranges in any letter case, such as "a-m,0-9,space". A range spans single characters or
// whole numbers. Each item must match a class.
void keep_classes(DataSet& data, std::string_view choice);

// Takes each signer from the first group of a regular expression that is searched for in the file's name, or in its
// path if the expression has a '/'. In a set where some match, a file that is left with no signer is an error.
void find_signers(DataSet& data, const std::string& pattern);

// Gives each signer one spelling, the first. index_data and find_signers end with this.
void merge_signers(DataSet& data);

// Refuses labels that cannot be trusted: a class of which much is also in other classes, or a sample with rival folders
// that do not name its signer. balance and split begin with this, so that keep_classes and find_signers can settle it.
void check_labels(const DataSet& data);

// Thins the classes of each source to the size of its smallest. Given validation and test parts stay whole.
void balance(DataSet& data, std::uint64_t seed);

}  // namespace signet::io
