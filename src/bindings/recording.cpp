// A recording, and the questions that it answers. Python keeps its executables and arrays alive, and asks one
// question at a time.
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings/arguments.h"
#include "bindings/python_host.h"
#include "bindings/settings.h"
#include "machine/float_environment.h"
#include "numeric/lane_function.h"
#include "recording/clues.h"
#include "recording/compare.h"
#include "recording/history/tree.h"
#include "recording/rounding.h"
#include "recording/values.h"
#include "recording/wide/verify.h"

namespace pypto::recording {
namespace {

template <class T>
using Array = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
// Shape, strides in bytes, and the bytes of an item.
using Layout = std::tuple<std::vector<int64_t>, std::vector<int64_t>, int64_t>;

DType raw_dtype(int64_t bytes) {
  return unsigned_of_width(std::has_single_bit(0ULL + bytes) && bytes <= 8 ? bytes : 1);
}

// What has no layout of its own counts as one row.
View view_of_argument(const RecordedLaunch& launch, int64_t index, const std::optional<Layout>& layout) {
  const Argument& argument = launch.arguments[index];
  const int64_t address = launch.origin(index) + argument.offset;
  if (layout) return {address, raw_dtype(std::get<2>(*layout)), std::get<0>(*layout), std::get<1>(*layout)};
  DType dtype = DType::UInt8;
  for (const Function* function :
       argument.list < 0 ? std::vector<Function*>() : launch.module().functions()) {
    walk(function->body, [&](const Instr& instr) {
      if (instr.op == &required_op("tensor_list.resolve"))
        dtype = raw_dtype(width(instr.results[0]->dtype()));
    });
  }
  return {address, dtype, {(argument.size - argument.offset) / width(dtype)}, {width(dtype)}};
}

struct Output {
  int launch;
  View view;
  std::string name;
};

nb::tuple error_to_python(const Error& error) {
  return nb::make_tuple(error.changed, error.not_finite, error.squares, error.largest);
}

class PythonRecording {
 public:
  explicit PythonRecording(int64_t limit) : recording_(limit), limit_(std::max(limit, kLeastRoom)) {}

  // Returns whether the launch must run in the order of its replays.
  bool add(const Executable& executable, const Arguments& arguments, int64_t blocks,
           std::vector<std::optional<Layout>> layouts, std::vector<std::optional<double>> floats,
           std::optional<uint64_t> schedule) {
    RecordedLaunch launch{&executable, arguments.converted, {},      std::move(floats),
                          blocks,      saturates_fp16(),    schedule};
    layouts.resize(launch.arguments.size());
    for (int64_t i = 0; i < std::ssize(layouts); ++i)
      launch.views.push_back(view_of_argument(launch, i, layouts[i]));
    recording_.add(std::move(launch), host_threads());
    return Repeatability::of(executable).depends_on_order;
  }

  // None unless a launch had the array's memory.
  std::optional<Output> find(nb::handle given, const Layout& layout) const {
    Borrowed borrowed;
    const std::optional<HostArray> array = inspect_array(given, "out", borrowed);
    if (!array) return std::nullopt;
    const DType own = array->items->dtype.value_or(DType::UInt4);
    const View view{reinterpret_cast<intptr_t>(array->storage) + array->offset,
                    bits(own) >= 8 && !array->items->is_swapped ? own : raw_dtype(std::get<2>(layout)),
                    std::get<0>(layout), std::get<1>(layout)};
    const int launch = recording_.last_launch_with(view.hull());
    if (launch < 0) return std::nullopt;
    const RecordedLaunch& last = recording_.launches[launch];
    return Output{launch, view, last.name_of(last.argument_with(view.hull()))};
  }

  nb::tuple compare_with(const Output& out, const Array<const double>& values,
                         const std::optional<Array<const int64_t>>& integers, const std::string& dtype_name,
                         const Array<Byte>& marks) {
    const std::optional<DType> dtype = item_format(dtype_name).dtype;
    const Reference reference{values.data(), integers ? integers->data() : nullptr,
                              dtype.value_or(DType::Fp32), dtype && is_float(*dtype)};
    Comparison found;
    std::vector<std::string> phrases;
    std::vector<std::pair<int, std::string>> stores;
    ask([&](Replayer& replayer) {
      found = compare(replayer, out.launch, out.view, reference, marks.data());
      if (found.unexplained == 0) return;
      const Clues clues(replayer, out.launch, out.view);
      phrases = clues.describe(marks.data());
      for (const Mismatch& mismatch : found.worst) {
        const auto [store, lane] = clues.store_of(mismatch.flat);
        stores.emplace_back(store != nullptr ? store->occasion.line : -1,
                            store != nullptr ? describe(store->occasion, lane) : "");
      }
    });
    nb::list worst;
    for (size_t i = 0; i < found.worst.size(); ++i) {
      const Mismatch& each = found.worst[i];
      worst.append(nb::make_tuple(each.flat, each.actual, each.exact, each.expected, each.allowed,
                                  line(stores[i].first), stores[i].second));
    }
    nb::list losses;
    for (const RangeLoss& loss : found.range_losses)
      losses.append(nb::make_tuple(line(loss.line), static_cast<int>(loss.dtype)));
    return nb::make_tuple(found.unexplained, found.different, found.unknown, found.largest_difference,
                          found.rtol, found.atol, found.remaining, worst, found.out_of_range, losses,
                          phrases);
  }

  void number_tiles(const Output& out, const Array<int32_t>& numbers) {
    ask([&](Replayer& replayer) { Clues(replayer, out.launch, out.view).number_tiles(numbers.data()); });
  }

  nb::tuple rounding(const Output& out) {
    RoundingReport report;
    ask([&](Replayer& replayer) { report = rank_rounding(replayer, out.launch, out.view); });
    nb::list lines;
    for (const RoundingLine& each : report.lines) {
      const LineLosses& losses = each.losses;
      lines.append(nb::make_tuple(
          line(each.line), each.share, static_cast<int>(losses.dtype), error_to_python(each.effect),
          std::vector(losses.counts.begin(), losses.counts.end()), losses.rounded_twice,
          line(losses.second_line), static_cast<int>(losses.second_dtype)));
    }
    return nb::make_tuple(lines, error_to_python(report.total), error_to_python(report.without_worst));
  }

  nb::tuple why(const Output& out, int64_t flat) {
    return history_of({out.launch, {0, Area::Global}, 8 * out.view.address_of(flat), out.view.dtype});
  }

  // For the debugger, after so many writes of the last launch. `block` is -1 for GM.
  nb::tuple why_now(int64_t writes, int64_t block, int32_t buffer, int64_t address, int dtype, double value) {
    recording_.launches.back().last_write = writes;
    const Home home = block < 0 ? Home{0, Area::Global} : Home{block, Area::Buffer, buffer};
    return history_of(
        {static_cast<int>(recording_.launches.size()) - 1, home, address, static_cast<DType>(dtype), value});
  }

  std::vector<std::string> verify() {
    std::vector<std::string> found;
    ask([&](Replayer& replayer) {
      for (int launch = 0; launch < std::ssize(recording_.launches); ++launch)
        std::ranges::copy(verify_wirings(replayer, launch), std::back_inserter(found));
    });
    return found;
  }

  // By their numbers.
  nb::list lines() {
    for (const RecordedLaunch& launch : recording_.launches) recording_.facts(launch);
    nb::list all;
    for (int number = 0; number < recording_.lines.size(); ++number) all.append(line(number));
    return all;
  }

  // None if the line has not run.
  nb::object values(int number) {
    LineValues found;
    ask([&](Replayer& replayer) { found = values_of_line(replayer, number, limit_); });
    nb::list all;
    for (const auto& [occasion, call, lanes, elements] : found.all) {
      std::vector<int> threads;
      for (uint32_t left = occasion.warp < 0 ? 0 : lanes; left != 0; left &= left - 1)
        threads.push_back(occasion.warp * kWarpSize + std::countr_zero(left));
      nb::dict counters;
      for (const Trip& trip : occasion.trips)
        counters[trip.counter->name.c_str()] =
            trip.values[trip.values.size() > 1 ? threads.front() % kWarpSize : 0];
      all.append(nb::make_tuple(static_cast<int>(elements.dtype), elements.shape,
                                nb::bytes(elements.bytes.data(), elements.bytes.size()),
                                nb::make_tuple(occasion.launch, to_string(occasion.side), occasion.core,
                                               counters, nb::tuple(nb::cast(threads)))));
    }
    return found.has_run ? nb::object(all) : nb::none();
  }

 private:
  void ask(const std::function<void(Replayer&)>& question) {
    PythonHost host;
    Replayer replayer(recording_, host, host_threads(), chosen_engine());
    host.run([&] {
      const FloatEnvironment standard;
      question(replayer);
    });
  }

  // (file, number), or None.
  nb::object line(int number) const {
    if (number < 0) return nb::none();
    const Line& own = recording_.lines[number];
    return nb::make_tuple(nb::steal(PyUnicode_DecodeFSDefault(own.file.c_str())), own.number);
  }

  template <class Numbers>
  nb::list lines_of(const Numbers& numbers) const {
    nb::list all;
    for (const int number : numbers) all.append(line(number));
    return all;
  }

  nb::list nodes_to_python(const std::vector<Node>& nodes) const {
    nb::list all;
    for (const Node& node : nodes) {
      all.append(nb::make_tuple(node.value, static_cast<int>(node.dtype), node.role, node.what,
                                line(node.line), node.where, lines_of(node.moves),
                                nodes_to_python(node.children), node.is_cut));
    }
    return all;
  }

  // (tree, sources, who stored it, lines, [(launch, name, address of the array, indices as bytes, rank)])
  nb::tuple history_of(const Target& target) {
    Tree tree;
    std::set<int> lines;
    std::vector<std::pair<Input, std::vector<int64_t>>> inputs;
    ask([&](Replayer& replayer) {
      const History history = trace_history(replayer, target, limit_);
      tree = grow_tree(recording_, history, target);
      lines = history.lines();
      for (const Input& input : history.inputs)
        inputs.emplace_back(input,
                            indices_of(input, recording_.launches[input.launch].views[input.argument]));
    });
    nb::list named;
    for (const auto& [input, indices] : inputs) {
      const RecordedLaunch& launch = recording_.launches[input.launch];
      const View& view = launch.views[input.argument];
      named.append(nb::make_tuple(input.launch, launch.name_of(input.argument), view.address,
                                  nb::bytes(indices.data(), indices.size() * sizeof(int64_t)),
                                  view.shape.size()));
    }
    return nb::make_tuple(nodes_to_python({tree.root})[0], nodes_to_python(tree.sources), tree.stored,
                          lines_of(lines), named);
  }

  Recording recording_;
  static constexpr int64_t kLeastRoom = int64_t{1} << 30;

  int64_t limit_;  // for what a question holds
};

void define_recording(nb::module_& module) {
  const nb::exception<TooLarge> too_large(module, "RecordingTooLarge", PyExc_MemoryError);
  module.def("plain_listener", [] { return std::make_unique<Listener>(); });
  module.attr("UNEXPLAINED") = kUnexplained;
  module.attr("EXPONENT_BIAS") = kExponentBias;
  nb::class_<Output>(module, "RecordedArray")
      .def_ro("name", &Output::name)
      .def_prop_ro("dtype", [](const Output& self) { return static_cast<int>(self.view.dtype); });
  nb::class_<PythonRecording>(module, "Recording")
      .def(nb::init<int64_t>())
      .def("add", &PythonRecording::add, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("find", &PythonRecording::find)
      .def("compare", &PythonRecording::compare_with, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("number_tiles", &PythonRecording::number_tiles)
      .def("rounding", &PythonRecording::rounding)
      .def("why", &PythonRecording::why)
      .def("why_now", &PythonRecording::why_now)
      .def("verify", &PythonRecording::verify)
      .def("lines", &PythonRecording::lines)
      .def("values", &PythonRecording::values);
}

const Bindings kBindings{define_recording};

}  // namespace
}  // namespace pypto::recording
