// A history as a short tree, for people to read.
#pragma once

#include "recording/history/origins.h"

namespace pypto::recording {

struct Node {
  std::optional<double> value;
  DType dtype = DType::Fp32;
  std::string role;        // for its parent: "the largest term", "steered by"
  std::string what;        // "x[3, 17]", "the sum of 1024 terms"
  int line = -1;           // that made it, in `Lines`
  std::string where;       // see `describe`
  std::vector<int> moves;  // the lines that it has gone through since, in order
  std::vector<Node> children;
  bool is_cut = false;  // it has children that are not shown
};

struct Tree {
  Node root;
  // For an element that is not finite: where its NaN arose, and where an infinity behind that did.
  std::vector<Node> sources;
  std::string stored;  // who wrote the element last
};

Tree grow_tree(const Recording& recording, const History& history, const Target& target);

}  // namespace pypto::recording
