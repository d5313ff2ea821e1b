// Carries the notes of shadow memory through one effect.
#pragma once

#include <deque>

#include "recording/flow/tracer.h"
#include "recording/wide/policy.h"
#include "recording/wide/rules.h"
#include "recording/wide/shadow.h"

namespace pypto::recording {

// The shadow of a port's space, and the address at which that starts. Null for `Area::None`.
struct Placed {
  Shadow* shadow = nullptr;
  int64_t base = 0;
};

// The variance to give a number that was rounded before the kernel saw it.
double variance_of_given(DType dtype, double value, double written);

// For one thread.
class Propagation {
 public:
  // `places` has an entry for each port.
  void run(const Effect& effect, std::span<const Placed> places, const Policy& policy);

  PlanePool pool;
  std::vector<LineLosses> losses;

 private:
  struct Series {
    const double* actual;
    WideOperand wide;
    bool is_blank;
  };
  // A port's notes in one piece.
  struct Source {
    const Shadow* shadow = nullptr;
    int64_t start = 0;
  };

  bool is_blank(int32_t port) const;
  bool only_moves() const;
  Note note_of_constant(const Port& port) const;
  Source source(int32_t port);
  Shadow& staged(int32_t port);
  void commit();
  void clear_output(int32_t port);

  bool moves_directly(const Wiring& wiring);
  void apply(const Move& move);
  void sort();
  bool merges(const Rule& rule);
  void mark_unknown(int32_t port, Range bits);
  void steer(const Wiring& wiring, int32_t steering, int32_t out);

  Series load_port(int32_t port, DType dtype);
  Series load_field(const Term& term);
  Series load(const Term& term, int64_t length);
  const double* actual_results(const Rule& rule);
  void apply(const Rule& rule, bool is_alone);
  void apply_opaque(const Rule& rule);
  WideOperand keep_losses(const Rule& rule, std::span<const Series> terms, WideOperand wide,
                          const double* actual);
  void mark_conversions(const Rule& rule, const Series& input, const double* exact, const double* actual,
                        double* marks);
  void settle_range(const Rule& rule, const double* exact, const double* actual, double* distances,
                    double* variances);
  void store(const Rule& rule, const double* distances, const double* variances, bool is_alone);

  const Effect* effect_ = nullptr;
  std::span<const Placed> places_;
  const Policy* policy_ = nullptr;
  Scratch scratch_;
  std::vector<Series> series_;
  std::vector<WideOperand> operands_;
  // By port: a result's notes until all operands have been read, or an operand's in one piece.
  std::deque<Shadow> staged_;
  std::vector<uint8_t> is_staged_;
};

}  // namespace pypto::recording
