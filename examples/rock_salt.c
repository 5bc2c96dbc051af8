/* The neighbours and the Madelung constant of rock salt. The argument, if any, is a device. */
#include <harker/c/harker_periodic.h>
#include <stdio.h>
#include <stdlib.h>

static void check(harker_status status) {
  if (status == HARKER_OK) return;
  fprintf(stderr, "%s: %s\n", status == HARKER_BAD_INPUT ? "bad input" : "failure", harker_last_error());
  exit(2);
}

int main(int argc, char** argv) {
  const double cell[] = {0, 2.82, 2.82, 2.82, 0, 2.82, 2.82, 2.82, 0};
  const double positions[] = {0, 0, 0, 2.82, 0, 0};
  const double charges[] = {1, -1};
  const harker_frames frames = {.positions = {positions, 6}, .cells = {cell, 9}};
  const harker_pme_options options = {.execution = {.device = argc > 1 ? argv[1] : "auto"}};

  harker_search* search;
  harker_rows rows;
  check(harker_search_create(&options.execution, &search));
  check(harker_search_start(search, &frames, &(harker_query){.cutoff = 3}, NULL));
  check(harker_search_finish(search, &rows));
  printf("%d neighbours at %.2f A\n", (int)((const int64_t*)rows.starts.data)[1],
         ((const harker_neighbor*)rows.entries.data)->distance);
  harker_search_destroy(search);

  harker_pme_parameters parameters = {0};
  harker_pme* pme;
  harker_totals totals;
  check(harker_pme_choose(&frames, charges, NULL, 0, 1e-6, &parameters, NULL));
  check(harker_pme_create(&parameters, &options, &pme));
  check(harker_pme_load(pme, &(harker_pme_request){frames, {charges, 2}, .energy_and_virial = 1}));
  check(harker_pme_finish(pme, &totals));
  printf("Madelung constant %.6f\n", -totals.energy * 2.82 / 1389.35457644);
  harker_pme_destroy(pme);
  return 0;
}
