/* The C99 interface to the neighbour search and PME. This header is installed. Each struct and call
 * mirrors the C++ one named beside it, whose units, layout and contract are stated in
 * harker/periodic/frames.h, harker/neighbors/neighbors.h and harker/pme/pme.h. Zero is the default
 * of every field, so clear a struct and then fill in what you need. */
/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size) */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  HARKER_OK,
  HARKER_BAD_INPUT,
  HARKER_DEVICE_FAULT,
  HARKER_OUT_OF_MEMORY,
  HARKER_INTERNAL_ERROR
} harker_status;

/* The message of this thread's last call that did not return HARKER_OK. */
const char* harker_last_error(void);

/* Array. `size` counts elements. With `on_device`, `data` is a CUDA device pointer or a cl_mem. */
typedef struct {
  const void* data;
  size_t size;
  int on_device;
} harker_array;

/* Execution. A null `device` is "cpu". `stream` counts only with `has_stream`. */
typedef struct {
  const char* device;
  void* stream;
  int has_stream, high_priority, threads;
} harker_execution;

/* Frames, of doubles, or of floats with `single`. A `count` of 0 means 1. */
typedef struct {
  harker_array positions, cells;
  size_t count;
  int single, not_periodic[3];
} harker_frames;

/* Structures, of doubles, or of floats with `single`. `sizes` is of int64_t, and `periodic` of
 * uint8_t. */
typedef struct {
  harker_array positions, cells, sizes, periodic;
  int single;
} harker_structures;

/* Neighbor. */
typedef struct {
  double distance;
  int32_t index, shift[3];
} harker_neighbor;

/* NearestOptions if `cutoff` is 0, and otherwise PairOptions. The mask is of uint8_t. */
typedef struct {
  int k, half, keep_on_device;
  double cutoff, skin, bin_size;
  harker_array mask;
} harker_query;

/* NeighborRows: `starts` is of int64_t, and `entries` of harker_neighbor. The search owns both. */
typedef struct {
  harker_array starts, entries;
  int reused;
} harker_rows;

typedef struct harker_search harker_search;

/* NeighborSearch. A null `execution` means the CPU. */
harker_status harker_search_create(const harker_execution* execution, harker_search** search);
void harker_search_destroy(harker_search* search);
/* Unless `queued` is null, it receives what NeighborSearch::queued() returns. */
harker_status harker_search_start(harker_search* search, const harker_frames* frames,
                                  const harker_query* query, harker_rows* queued);
harker_status harker_search_poll(harker_search* search, int* done);
harker_status harker_search_finish(harker_search* search, harker_rows* rows);
harker_status harker_search_batch(harker_search* search, const harker_structures* structures,
                                  const harker_query* query, harker_rows* rows);
/* `vectors` receives an array of doubles, which the search owns. */
harker_status harker_search_vectors(harker_search* search, harker_array* vectors);

/* PmeParameters. */
typedef struct {
  double alpha, cutoff;
  int grid[3], order;
} harker_pme_parameters;

/* ScaledPair: an exclusion if `scale` is 0. */
typedef struct {
  int32_t i, j;
  double scale;
} harker_pair;

/* PmeOptions. `single` selects Pme<float>. */
typedef struct {
  int single, mesh_only, fft_on_cpu, measure_plans;
  harker_execution execution;
} harker_pme_options;

/* PmeRequest, with all arrays in the options' precision. `forces` and `potentials` are outputs. */
typedef struct {
  harker_frames frames;
  harker_array charges, forces, potentials;
  int add, energy_and_virial;
} harker_pme_request;

/* PmeTotals. */
typedef struct {
  double energy, virial[3][3];
} harker_totals;

/* PmeStage. */
typedef enum {
  HARKER_SPREAD,
  HARKER_TRANSFORM,
  HARKER_SOLVE,
  HARKER_TRANSFORM_BACK,
  HARKER_GATHER,
  HARKER_DIRECT
} harker_stage;

typedef struct harker_pme harker_pme;

/* choose_pme_parameters: fills in the zero fields of `parameters`. `error` may be null. */
harker_status harker_pme_choose(const harker_frames* frame, const double* charges,
                                const harker_pair* pairs, size_t pair_count, double tolerance,
                                harker_pme_parameters* parameters, double* error);
/* Pme. Null `options` mean the whole sum, in double precision, on the CPU. */
harker_status harker_pme_create(const harker_pme_parameters* parameters,
                                const harker_pme_options* options, harker_pme** pme);
void harker_pme_destroy(harker_pme* pme);
harker_status harker_pme_set_pairs(harker_pme* pme, const harker_pair* pairs, size_t count);
harker_status harker_pme_load(harker_pme* pme, const harker_pme_request* request);
harker_status harker_pme_start(harker_pme* pme, harker_stage last);
harker_status harker_pme_poll(harker_pme* pme, harker_stage stage, int* done);
harker_status harker_pme_wait(harker_pme* pme, harker_stage stage);
/* `totals` is null, or has one element for each frame; it is filled if energy_and_virial is set. */
harker_status harker_pme_finish(harker_pme* pme, harker_totals* totals);
harker_status harker_pme_seconds(const harker_pme* pme, harker_stage stage, double* seconds);

/* Empty unless the device failed and the CPU took over. Valid until this thread calls either. */
const char* harker_search_warning(const harker_search* search);
const char* harker_pme_warning(const harker_pme* pme);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */
