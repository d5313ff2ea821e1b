// The debugger. Frames and variables refer to a stopped launch, so Python names them by position and
// they are looked up afresh at each call.
#include "debug/debugger.h"

#include <nanobind/stl/pair.h>

#include <algorithm>

#include "bindings/bindings.h"
#include "debug/statements.h"
#include "debug/views.h"

namespace pypto::debug {
namespace {

// (dtype, shape, bytes)
nb::tuple to_python(const Elements& elements) {
  return nb::make_tuple(static_cast<int>(elements.dtype), elements.shape,
                        nb::bytes(elements.bytes.data(), elements.bytes.size()));
}

nb::tuple widen(int dtype, std::vector<int64_t> shape, const nb::bytes& bytes) {
  const auto* first = static_cast<const Byte*>(bytes.data());
  return to_python(widened(static_cast<DType>(dtype), std::move(shape), {first, first + bytes.size()}));
}

// Python derives from it, and defines `stopped(reason, fault)`.
class PythonDebugger : public Debugger {
 public:
  void break_at(const nb::list& places) {
    std::set<std::pair<std::string, int>> wanted;
    for (const nb::handle place : places)
      wanted.emplace(nb::cast<nb::bytes>(place[0]).c_str(), nb::cast<int>(place[1]));
    set_breakpoints(std::move(wanted));
  }

  // For each core: (id, side, index, block, warp, active lanes, finished).
  nb::list list_cores() const {
    nb::list list;
    for (const auto& [id, state] : cores()) {
      const Core& core = *state.core;
      list.append(nb::make_tuple(id, to_string(core.side), core.index, core.block.index,
                                 state.innermost().warp, state.innermost().active, core.finished()));
    }
    return list;
  }

  // Innermost first: (location, statement number).
  nb::list backtrace(int64_t core) const {
    nb::list list;
    for (const Frame& frame : cores().at(core).backtrace())
      list.append(nb::make_tuple(located(frame.location), statement_number(*frame.statement)));
    return list;
  }

  // For each pipe that has had a command: (pipe, activity or None, queued commands, location).
  nb::list pipes(int64_t core) const {
    const CoreState& state = cores().at(core);
    nb::list list;
    for (size_t i = 0; i < kPipeCount; ++i) {
      const auto pipe = static_cast<PipeType>(i);
      const std::deque<Command>& queue = state.queues[i];
      if (!queue.empty())
        list.append(nb::make_tuple(to_string(pipe), state.activity(pipe), queue.size(),
                                   located(queue.front().location)));
      else if (state.last_done[i] != LocationId::Unknown)
        list.append(nb::make_tuple(to_string(pipe), nb::none(), 0, located(state.last_done[i])));
    }
    return list;
  }

  // A tuple that starts with the kind of the value; None if it cannot be read.
  nb::object variable(int64_t core, size_t depth, size_t index, int lane) const {
    const Frame frame = cores().at(core).backtrace().at(depth);
    const Value* value = frame.statement->instr->args.at(kFirstValue + index);
    if (value == nullptr) return nb::none();
    const Type& type = value->type;
    Byte* cell = frame.cells + frame.statement->cells[kFirstValue + index];
    switch (type.kind) {
      case Kind::Scalar:
        cell += frame.code->lanes > 1 ? (lane & (kWarpSize - 1)) * width(type.dtype) : 0;
        return nb::make_tuple("scalar", to_python(widened(type.dtype, {}, {cell, cell + width(type.dtype)})));
      case Kind::Register: return nb::make_tuple("register", to_python(register_elements(type, cell)));
      case Kind::Mask: return nb::make_tuple("register", to_python(mask_elements(*frame.code, *value, cell)));
      case Kind::Record:
        return nb::make_tuple("record", nb::bytes(reinterpret_cast<RecordCell*>(cell)->get(), type.bytes));
      case Kind::Tile:
        return nb::make_tuple("tile", tile_view(*frame.core, type, reinterpret_cast<TileCell*>(cell)->get()));
      case Kind::Group: return group_view(*frame.core, type, *reinterpret_cast<GroupCell*>(cell));
      case Kind::Pointer: return pointer_view(type, *reinterpret_cast<Pointer*>(cell));
      case Kind::Tensor: {
        const Tensor& tensor = *reinterpret_cast<Tensor*>(cell);
        return tensor_view(type, tensor.start, {tensor.shape.begin(), tensor.shape.begin() + type.rank()},
                           {tensor.stride.begin(), tensor.stride.begin() + type.rank()});
      }
      default: return nb::none();
    }
  }

  // The launch's tensors and pointers, by name, which outlast its cores.
  nb::dict arguments() const {
    const Executable& executable = launch().executable;
    const Code* program =
        executable.program(executable.program(Side::Vector) != nullptr ? Side::Vector : Side::Cube);
    nb::dict named;
    for (size_t i = 0; i < program->function.parameters.size(); ++i) {
      const Value& parameter = *program->function.parameters[i];
      const Argument& argument = launch().arguments[i];
      const Pointer start{static_cast<int64_t>(i), argument.offset};
      if (parameter.is(Kind::Pointer)) named[parameter.name.c_str()] = pointer_view(parameter.type, start);
      if (!parameter.is(Kind::Tensor)) continue;
      std::vector<int64_t> shape = parameter.type.shape;
      std::vector<int64_t> strides(shape.size(), 1);
      for (size_t axis = shape.size(); axis-- > 0;) {
        if (shape[axis] == kDynamic) shape[axis] = argument.shape[axis];
        if (axis > 0) strides[axis - 1] = far_mul(strides[axis], shape[axis]);
      }
      named[parameter.name.c_str()] = tensor_view(parameter.type, start, shape, strides);
    }
    return named;
  }

  struct TileView {
    int64_t core;
    Type type;
    Tile tile;
  };

  nb::tuple read_tile(const TileView& view) const {
    Core& core = *cores().at(view.core).core;
    return to_python(tile_elements(view.type, view.tile, core.block.buffer(view.type.space, core.subblock)));
  }

  nb::object tile_writer(const TileView& view, const std::vector<int64_t>& index) {
    const Core& core = *cores().at(view.core).core;
    const int64_t address = element_address(view.type, view.tile, index);
    return writer_to_python(buffer_writers(core, view.type.space, core.subblock).find(address));
  }

  nb::object gm_writer(int64_t argument, int64_t byte) {
    return writer_to_python(gm_writers(argument).find(byte));
  }

  // (block or -1, buffer, address in bits, dtype), as a recording names an element.
  nb::tuple tile_element(const TileView& view, const std::vector<int64_t>& index) const {
    const Core& core = *cores().at(view.core).core;
    return nb::make_tuple(core.block.index, buffer_index(view.type.space, core.subblock),
                          8 * element_address(view.type, view.tile, index),
                          static_cast<int>(view.type.dtype));
  }

  int64_t storage_address(int64_t argument) const {
    return reinterpret_cast<intptr_t>(launch().arguments.at(argument).storage);
  }

  void watch_tile(int number, const TileView& view, const std::vector<int64_t>& index) {
    Core& core = *cores().at(view.core).core;
    watch({number,
           core.block.buffer(view.type.space, core.subblock) + element_address(view.type, view.tile, index),
           width(view.type.dtype), core.block.index});
  }

  void watch_gm(int number, int64_t argument, int64_t byte, int64_t size) {
    watch({number, launch().arguments.at(argument).storage + byte, size, -1});
  }

 private:
  void stopped(Stop reason, const Finding* fault) override {
    constexpr const char* kReasons[] = {"breakpoint", "step", "fault", "end", "write"};
    const nb::gil_scoped_acquire gil;
    nb::find(*this).attr("stopped")(
        kReasons[static_cast<size_t>(reason)],
        fault != nullptr ? nb::object(finding_to_python(module(), *fault)) : nb::none());
  }

  const Module& module() const { return launch().executable.module(); }
  nb::list located(LocationId location) const { return location_to_python(module(), location); }

  // (view, what to say about it)
  nb::tuple tile_view(const Core& core, const Type& type, const Tile& tile) const {
    std::vector<int64_t> valid;
    for (size_t axis = 0; axis < type.shape.size(); ++axis) valid.push_back(tile.extent(axis));
    Type one = type;
    one.kind = Kind::Tile;
    return nb::make_tuple(TileView{core.id, one, tile},
                          cat({describe(one), ", ", type.layout, ", at byte ", tile.address,
                               valid == type.shape ? "" : cat({", valid shape ", valid})}));
  }

  nb::tuple group_view(const Core& core, const Type& type, GroupCell& group) const {
    nb::list slots;
    for (int64_t slot = 0; slot < type.count; ++slot)
      slots.append(tile_view(core, type, group.slots()[slot]));
    return nb::make_tuple("group", slots, group.cursor());
  }

  nb::tuple tensor_view(const Type& type, Pointer start, const std::vector<int64_t>& shape,
                        const std::vector<int64_t>& strides) const {
    const Argument& argument = launch().arguments[start.argument];
    static char nothing = 0;
    char* storage = argument.storage != nullptr ? reinterpret_cast<char*>(argument.storage) : &nothing;
    return nb::make_tuple("tensor", start.argument,
                          nb::steal(PyMemoryView_FromMemory(storage, argument.size, PyBUF_READ)),
                          start.offset, static_cast<int>(type.dtype), shape, strides);
  }

  // As the elements from there to the end of the storage.
  nb::tuple pointer_view(const Type& type, Pointer start) const {
    const int64_t bytes =
        std::clamp<int64_t>(launch().arguments[start.argument].size - start.offset, 0, kFarAway / 8);
    return tensor_view(type, start, {bytes * 8 / bits(type.dtype)}, {1});
  }

  // (location, core, pipe, thread or -1, [(counter, value)])
  nb::object writer_to_python(const Writer& writer) const {
    if (!writer.write) return nb::none();
    const Write& write = *writer.write;
    nb::list trips;
    for (const Trip& trip : write.trips)
      trips.append(nb::make_tuple(trip.counter->name, trip.values[trip.values.size() > 1 ? writer.lane : 0]));
    return nb::make_tuple(located(write.location), cat({write.side, " core ", write.core}),
                          to_string(write.pipe), write.warp < 0 ? -1 : write.warp * kWarpSize + writer.lane,
                          trips);
  }
};

void define_debugger(nb::module_& module) {
  module.def("widen", widen);
  const nb::class_<PythonDebugger::TileView> tile_view(module, "TileView");
  nb::class_<PythonDebugger, Listener>(module, "Debugger")
      .def(nb::init<>())
      .def("break_at", &PythonDebugger::break_at)
      .def("step", &PythonDebugger::step)
      .def("step_anywhere", &PythonDebugger::step_anywhere)
      .def("run_on", &PythonDebugger::run_on)
      .def("is_at_goal", &PythonDebugger::is_at_goal)
      .def("current_core", &PythonDebugger::current_core)
      .def("cores", &PythonDebugger::list_cores)
      .def("backtrace", &PythonDebugger::backtrace)
      .def("pipes", &PythonDebugger::pipes)
      .def("variable", &PythonDebugger::variable)
      .def("arguments", &PythonDebugger::arguments)
      .def("read_tile", &PythonDebugger::read_tile)
      .def("tile_element", &PythonDebugger::tile_element)
      .def("storage_address", &PythonDebugger::storage_address)
      .def("watch_tile", &PythonDebugger::watch_tile)
      .def("watch_gm", &PythonDebugger::watch_gm)
      .def("unwatch", &PythonDebugger::unwatch)
      .def("hits", &PythonDebugger::hits)
      .def("write_count", &PythonDebugger::write_count)
      .def("tile_writer", &PythonDebugger::tile_writer)
      .def("gm_writer", &PythonDebugger::gm_writer);
}

const Bindings kBindings{define_debugger};

}  // namespace
}  // namespace pypto::debug
