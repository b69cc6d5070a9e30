#include "base/open_mpi.h"

#ifndef MOONLET_MPI_LIBRARY

moonlet_status open_mpi_start(void (*farewell)(void), transport *made, moonlet_error *error) {
  (void)farewell, (void)made;
  return fail(error, MOONLET_UNSUPPORTED,
              "this program was started by mpirun, but Moonlet was built without MPI: install "
              "Open MPI (libopenmpi-dev) and build it again");
}

#else

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                               \
  X(Initialized)                                                                                   \
  X(Finalized)                                                                                     \
  X(Init_thread)                                                                                   \
  X(Finalize)                                                                                      \
  X(Comm_dup)                                                                                      \
  X(Comm_rank)                                                                                     \
  X(Comm_size)                                                                                     \
  X(Comm_set_errhandler)                                                                           \
  X(Comm_create_keyval)                                                                            \
  X(Comm_set_attr)                                                                                 \
  X(Iallgather)                                                                                    \
  X(Ialltoallv)                                                                                    \
  X(Test)                                                                                          \
  X(Allreduce)                                                                                     \
  X(Bcast)
/* Handles such as MPI_FLOAT are the addresses of these objects in the library. */
#define HANDLES(X)                                                                                 \
  X(comm_world) X(comm_self) X(errors_are_fatal) X(op_sum) X(byte) X(float) X(double) X(int64_t)

static struct {
#define FUNCTION_FIELD(name) __typeof__(MPI_##name) *(name);
#define HANDLE_FIELD(name) void *the_##name;
  FUNCTIONS(FUNCTION_FIELD)
  HANDLES(HANDLE_FIELD)
  MPI_Comm meetings, scatters, spreads;
  int rank, count;
  int *layouts; /* the sizes and offsets of each scatter, which have to last as long as it does */
  unsigned scatters_begun;
  pid_t process;
  void (*farewell)(void);
} mpi;

static moonlet_status load(moonlet_error *error) {
  /* Its own plug-ins look for its symbols among the global ones. */
  void *library = dlopen(MOONLET_MPI_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
  bool found = library != NULL;
  /* A program that links it has copies of the objects, which are the ones in use. */
#define FIND_FUNCTION(name) found = found && (mpi.name = dlsym(library, "MPI_" #name));
#define FIND_HANDLE(name)                                                                          \
  found = found && (mpi.the_##name = dlsym(RTLD_DEFAULT, "ompi_mpi_" #name));
  FUNCTIONS(FIND_FUNCTION)
  HANDLES(FIND_HANDLE)
  return found ? MOONLET_OK : fail(error, MOONLET_IO, "cannot load Open MPI: %s", dlerror());
}

static pending begin_gather(const void *own, void *all, int bytes) {
  MPI_Request request;
  mpi.Iallgather(own, bytes, mpi.the_byte, all, bytes, mpi.the_byte, mpi.meetings, &request);
  return request;
}

static pending begin_scatter(const float *values, float *parts, int each) {
  MPI_Request request;
  int *sizes = mpi.layouts + mpi.scatters_begun++ % SCATTERS_AT_ONCE * 2 * mpi.count;
  int *offsets = sizes + mpi.count;
  for (int rank = 0; rank < mpi.count; rank++) {
    sizes[rank] = rank == mpi.rank ? 0 : each;
    offsets[rank] = rank * each;
  }
  mpi.Ialltoallv(values, sizes, offsets, mpi.the_float, parts, sizes, offsets, mpi.the_float,
                 mpi.scatters, &request);
  return request;
}

static pending begin_spread(float *values, int each) {
  MPI_Request request;
  mpi.Iallgather(MPI_IN_PLACE, 0, mpi.the_float, values, each, mpi.the_float, mpi.spreads,
                 &request);
  return request;
}

static void test(pending *collective) {
  MPI_Request request = *collective;
  int done = 0;
  if (request)
    mpi.Test(&request, &done, MPI_STATUS_IGNORE);
  if (done)
    *collective = NULL;
}

static void sum(void *values, int count, sum_type type) {
  MPI_Datatype types[] = {mpi.the_float, mpi.the_double, mpi.the_int64_t};
  mpi.Allreduce(MPI_IN_PLACE, values, count, types[type], mpi.the_op_sum, mpi.meetings);
}

static void broadcast(void *data, int bytes, int from) {
  mpi.Bcast(data, bytes, mpi.the_byte, from, mpi.meetings);
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, while everything still works. */
static int on_finalize(MPI_Comm self, int key, void *value, void *context) {
  (void)self, (void)key, (void)value, (void)context;
  mpi.farewell();
  return MPI_SUCCESS;
}

/* A rank that fails must not wait for the others: mpirun ends them when it is gone. */
static void on_process_exit(int status, void *context) {
  (void)context;
  int ended;
  if (status == 0 && getpid() == mpi.process && mpi.Finalized(&ended) == MPI_SUCCESS && !ended)
    mpi.Finalize();
}

static moonlet_status initialize(moonlet_error *error) {
  int threading;
  if (mpi.Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading) != MPI_SUCCESS)
    return fail(error, MOONLET_IO, "Open MPI could not start");
  mpi.process = getpid();
  return on_exit(on_process_exit, NULL) ? out_of_memory(error) : MOONLET_OK;
}

moonlet_status open_mpi_start(void (*farewell)(void), transport *made, moonlet_error *error) {
  int hosted, ended, key;
  TRY(load(error));
  mpi.Initialized(&hosted);
  mpi.Finalized(&ended);
  if (ended)
    return invalid(error, "this program has called MPI_Finalize, so its ranks cannot meet");
  if (!hosted)
    TRY(initialize(error));
  if (mpi.Comm_dup(mpi.the_comm_world, &mpi.meetings) != MPI_SUCCESS ||
      mpi.Comm_set_errhandler(mpi.meetings, mpi.the_errors_are_fatal) != MPI_SUCCESS)
    return fail(error, MOONLET_IO, "Open MPI gave no communicator");
  mpi.Comm_dup(mpi.meetings, &mpi.scatters);
  mpi.Comm_dup(mpi.meetings, &mpi.spreads);
  mpi.farewell = farewell;
  mpi.Comm_create_keyval(dlsym(RTLD_DEFAULT, "OMPI_C_MPI_COMM_NULL_COPY_FN"), on_finalize, &key,
                         NULL);
  mpi.Comm_set_attr(mpi.the_comm_self, key, NULL);
  mpi.Comm_rank(mpi.meetings, &mpi.rank);
  mpi.Comm_size(mpi.meetings, &mpi.count);
  if (!(mpi.layouts = calloc((size_t)mpi.count, sizeof(int) * 2 * SCATTERS_AT_ONCE)))
    return out_of_memory(error);
  *made = (transport){mpi.rank,     mpi.count, hosted, begin_gather, begin_scatter,
                      begin_spread, test,      sum,    broadcast};
  return MOONLET_OK;
}

#endif
