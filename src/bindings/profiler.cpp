// The profiler. A report crosses as the plain dicts and lists of its JSON form.
#include <nanobind/stl/map.h>

#include "bindings/bindings.h"
#include "machine/spaces.h"
#include "profile/advice/advice.h"

namespace pypto::profile {
namespace {

nb::dict located(const Module& module, LocationId location) {
  const Location& place = module.at(location);
  nb::dict fields;
  fields["file"] = nb::steal(PyUnicode_DecodeFSDefault(place.file.c_str()));
  fields["line"] = place.line;
  return fields;
}

// Only those that are not 0.
nb::dict to_python(const Counters& counters) {
  nb::dict fields;
#define PYPTO_EXPORT_COUNTER(name, meaning) \
  if (counters.name != 0) fields[#name] = counters.name;
  PYPTO_COUNTERS(PYPTO_EXPORT_COUNTER)
#undef PYPTO_EXPORT_COUNTER
  return fields;
}

template <class Items, class Convert>
nb::list list_of(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::dict to_python(const Module& module, const Line& line) {
  nb::dict fields = located(module, line.location);
  fields["function"] = module.at(line.location).function;
  fields["side"] = to_string(line.side);
  fields["pipe"] = to_string(line.pipe);
  fields["busy_cycles"] = line.cycles;
  fields["waiting_cycles"] = line.waiting;
  fields["critical_cycles"] = line.critical;
  fields["live_registers"] = line.live.data;
  fields["counters"] = to_python(line.counters);
  return fields;
}

nb::dict to_python(const Module& module, const Body& body) {
  nb::dict fields = located(module, body.function->location);
  fields["name"] = body.function->name;
  fields["kind"] = body.function->kind == FunctionKind::Threads ? "simt" : "vf";
  fields["calls"] = body.calls;
  fields["live_registers"] = body.live.data;
  fields["register_budget"] = body.budget.data;
  fields["live_masks"] = body.live.masks;
  fields["mask_budget"] = body.budget.masks;
  return fields;
}

nb::dict to_python(const Module& module, const Buffer& buffer) {
  nb::dict fields;
  fields["name"] = buffer_name(buffer.space);
  fields["capacity"] = info(buffer.space).usable;
  fields["used"] = buffer.used;
  fields["slots"] = list_of(buffer.slots, [&](const Slot& slot) {
    nb::dict tile = located(module, place_of(module, *slot.tile));
    const std::string name = slot.tile->name.empty() ? "tile" : slot.tile->name;
    tile["name"] = slot.tile->addresses.size() > 1 ? cat({name, "[", slot.index, "]"}) : name;
    tile["type"] = cat({slot.tile->type.shape, " ", slot.tile->type.dtype});
    tile["address"] = slot.address;
    tile["size"] = slot.bytes;
    tile["uses"] = slot.uses;
    return tile;
  });
  return fields;
}

nb::dict to_python(const Module& module, const Advice& advice) {
  nb::dict fields;
  fields["saving"] = advice.saving;
  fields["caveat"] = advice.caveat;
  fields["changes"] = list_of(advice.changes, [&](const Change& change) {
    nb::dict one = located(module, change.location);
    one["code"] = change.code;
    one["message"] = change.message;
    one["help"] = change.help;
    return one;
  });
  return fields;
}

nb::dict to_python(const Module& /*module*/, const PipeLoad& load) {
  nb::dict fields;
  fields["side"] = to_string(load.side);
  fields["pipe"] = to_string(load.pipe);
  fields["busy_cycles"] = load.times.busy;
  fields["waiting_cycles"] = load.times.waiting;
  return fields;
}

nb::list cores_to_python(const Recording& recording, const Replay& replay) {
  nb::list cores;
  for (size_t core = 0; core < replay.cores.size(); ++core) {
    nb::dict fields;
    fields["side"] = to_string(recording.logs->cores[core].side);
    fields["index"] = recording.logs->cores[core].index;
    fields["end_cycles"] = replay.cores[core].end;
    cores.append(fields);
  }
  return cores;
}

template <class Record>
nb::bytes packed(const std::vector<Record>& records) {
  return nb::bytes(records.data(), records.size() * sizeof(Record));
}

// The report's fields, and its outline. The logs are gone afterwards.
nb::tuple report_of(Recorder& recorder, L2Cache& l2, int64_t most_spans, int64_t chip_blocks) {
  Recording& recording = recorder.recording;
  const Module& module = recording.sites.executable.module();
  const Report report = make_report(recording, l2, most_spans, chip_blocks);
  const auto convert = [&](const auto& item) { return to_python(module, item); };
  const Replay& replay = report.replay;
  nb::dict fields;
  fields["blocks"] = recording.blocks;
  fields["completed"] = recording.completed;
  fields["cycles"] = replay.cycles;
  fields["bottleneck"] = report.bottleneck.name;
  fields["verdict"] = report.bottleneck.message;
  fields["memory_busy_cycles"] = replay.memory_cycles;
  fields["l2_hit_rate"] =
      replay.l2_bytes > replay.missed_bytes ? 1 - replay.missed_bytes / replay.l2_bytes : 0;
  fields["cube_macs_per_cycle"] = report.cube_peak;
  fields["paths"] = report.paths;
  fields["lines"] = list_of(report.lines, convert);
  fields["pipes"] = list_of(report.pipes, convert);
  fields["cores"] = cores_to_python(recording, replay);
  fields["functions"] = list_of(report.bodies, convert);
  fields["buffers"] = list_of(report.buffers, convert);
  fields["callers"] = list_of(report.callers, convert);
  fields["slowest_block"] = replay.slowest_block;
  fields["critical_path"] = packed(replay.critical_path.steps);
  fields["merged_path"] = packed(merged(replay.critical_path.steps));
  fields["timeline"] = packed(replay.timeline);
  Outline outline = outline_of(recording, report, chip_blocks);
  recording.logs.reset();
  return nb::make_tuple(fields, std::move(outline));
}

nb::list advice_of(const Recorder& recorder, const Outline& outline) {
  const Module& module = recorder.recording.sites.executable.module();
  return list_of(advise(recorder.recording, outline),
                 [&](const Advice& advice) { return to_python(module, advice); });
}

double cycles_of(Recorder& recorder, L2Cache& l2, int64_t chip_blocks) {
  return replay(recorder.recording, l2, 0, chip_blocks).cycles;
}

void define_profiler(nb::module_& module) {
  module.def("counter_meanings", [] {
    nb::dict meanings;
#define PYPTO_EXPLAIN_COUNTER(name, meaning) meanings[#name] = meaning;
    PYPTO_COUNTERS(PYPTO_EXPLAIN_COUNTER)
#undef PYPTO_EXPLAIN_COUNTER
    return meanings;
  });
  nb::class_<RowText>(module, "TimingRow")
      .def(nb::init<std::string, std::string, std::string, std::vector<std::string>,
                    std::map<std::string, double>>());
  nb::class_<Part>(module, "Part")
      .def(nb::init<const std::map<std::string, double>&, const std::vector<RowText>&>());
  nb::class_<L2Cache>(module, "L2Cache").def(nb::init<const Part&>()).def("clear", &L2Cache::clear);
  nb::class_<Sites>(module, "Sites")
      .def(nb::init<const Executable&, const Part&>(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def_prop_ro("is_oblivious", &Sites::is_oblivious);
  nb::class_<Outline>(module, "LaunchOutline");  // NOLINT(bugprone-unused-raii)
  nb::class_<RecorderOptions>(module, "RecorderOptions")
      .def(nb::init<int64_t, bool, bool>(), nb::arg("log_memory"), nb::arg("traces"), nb::arg("is_dry"));
  nb::class_<Recorder, Listener>(module, "Recorder")
      .def(nb::init<const Sites&, RecorderOptions>(), nb::keep_alive<1, 2>())
      .def("report", report_of)
      .def("advice", advice_of)
      .def("cycles", cycles_of);
}

const Bindings kBindings{define_profiler};

}  // namespace
}  // namespace pypto::profile
