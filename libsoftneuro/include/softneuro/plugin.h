/* The plugin ABI. A plugin is a shared library, plugin_NAME.so, that exports softneuro_plugin() and nothing else.
 *
 * Tables start with their size and only ever grow at the end; any other change raises SN_ABI_VERSION. No exception
 * may cross a call. Any function may be called from several threads at once, `run` even on one state. */
#ifndef SOFTNEURO_PLUGIN_H
#define SOFTNEURO_PLUGIN_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this header is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SN_ABI_VERSION = 1, SN_MAX_RANK = 16, SN_MAX_PACKS = 8 };

typedef enum sn_dtype {
  SN_FLOAT32,
  SN_FLOAT64,
  SN_FLOAT16,
  SN_BFLOAT16,
  SN_INT8,
  SN_INT16,
  SN_INT32,
  SN_INT64,
  SN_UINT8,
  SN_UINT16,
  SN_UINT32,
  SN_UINT64,
  SN_BOOL
} sn_dtype;

/* A call that doesn't return SN_OK writes the reason into its sn_message. */
typedef enum sn_result { SN_OK, SN_DECLINED, SN_FAILED } sn_result;
typedef struct sn_message {
  char text[256];
} sn_message;

/* ---- What a routine is asked to do ---- */

typedef struct sn_tensor {
  sn_dtype dtype;
  int32_t rank;
  const int64_t* dims;    /* in the graph's axis order; 0 only in a list that the parameters already reflect */
  const int64_t* strides; /* in elements */
  void* data;             /* on the host, the first element; on a device, what its `allocate` gave */
  size_t offset;          /* on a device, bytes from `data` to the first element */
} sn_tensor;

typedef enum sn_param_kind { SN_PARAM_INTS, SN_PARAM_REALS, SN_PARAM_TEXTS } sn_param_kind;

/* A single value is a list of one. */
typedef struct sn_param {
  const char* name;
  sn_param_kind kind;
  int32_t count;
  const void* values; /* int64_t, double or const char* */
} sn_param;

/* Shapes and parameters are checked, defaults filled in, axes not negative and padding explicit. */
typedef struct sn_layer {
  const char* type;
  const sn_param* params;
  const int32_t* inputs; /* indices into the problem's tensors; -1 for one that is left out */
  const int32_t* outputs;
  int32_t param_count, input_count, output_count;
} sn_layer;

/* One layer, or several to run as one. An "adapt" has none: it copies tensor 0 to tensor 1, whose types and
 * strides are final. */
typedef struct sn_problem {
  uint32_t size;
  int32_t layer_count;
  const sn_layer* layers;
  /* The inputs, one for each time that a layer reads one; the outputs; then those that pass between the layers.
   * Types are the graph's. An input's strides say how it lies now. Constants have host data, dense and row-major. */
  const sn_tensor* tensors;
  int32_t input_count, output_count, tensor_count;
  int32_t threads;
  const int64_t* settings; /* one for each of the routine's tunables: one of its values, or 0 to let it choose */
} sn_problem;

/* ---- What a routine needs in order to do it ---- */

typedef enum sn_spacing {
  SN_DENSE,   /* no gaps */
  SN_PITCHED, /* the innermost axis has no gaps, and its rows all lie one pitch apart */
  SN_ROWS,    /* the innermost axis has no gaps */
  SN_STRIDED, /* any strides */
  SN_UNREAD   /* `run` doesn't read this input */
} sn_spacing;

/* How an input or output must lie. The host adapts an input that lies otherwise. It starts as: the graph's type,
 * dense, row-major, -1, -1. */
typedef struct sn_placement {
  sn_dtype dtype;
  sn_spacing spacing;
  uint8_t order[SN_MAX_RANK]; /* the axes from outermost to innermost */
  int32_t overwrites;         /* outputs: an input whose memory this may share, if they lie alike */
  int32_t pack;               /* constant inputs: the pack that is made from it, in place of passing it to `run` */
} sn_placement;

/* Constants in a routine's own format. Packs of one plugin with the same format and sources are made once. */
typedef struct sn_pack {
  char format[64];
  size_t bytes;
} sn_pack;

typedef struct sn_needs {
  uint32_t size;
  int32_t pack_count;
  sn_pack packs[SN_MAX_PACKS];
  sn_placement* placements; /* for the inputs, then the outputs */
  size_t workspace_bytes;   /* in the routine's device's memory */
  size_t worker_bytes;      /* host memory for each thread */
  double cost;              /* ranks one plugin's routines for one problem; must not depend on the thread count */
  int32_t on_request;       /* if set, these fused layers run apart unless the tuner or an AUX says otherwise */
} sn_needs;

/* ---- What the host lends it ---- */

typedef void (*sn_task)(void* context, int64_t task, int32_t worker);

typedef struct sn_run {
  uint32_t size;
  int32_t threads;
  const sn_tensor* tensors; /* inputs, then outputs */
  const sn_tensor* packs;   /* only `data` and `offset` are set */
  sn_tensor workspace;      /* likewise. All memory from the host's arena is aligned to 64 bytes */
  char* worker_space;       /* worker w has the bytes from w * worker_stride on */
  size_t worker_stride;
  /* Runs tasks [0, count) on workers [0, threads) and waits. Each worker starts on its own run of tasks. */
  void (*parallel_for)(const struct sn_run* run, int64_t count, sn_task task, void* context);
} sn_run;

/* ---- What a plugin offers ---- */

typedef enum sn_channels { SN_CHANNELS_ANY, SN_CHANNELS_LAST, SN_CHANNELS_FIRST } sn_channels;
typedef enum sn_level { SN_NAIVE, SN_FAST, SN_FASTER } sn_level;

typedef struct sn_tunable {
  const char* name;
  const int64_t* values; /* none is 0 */
  int32_t value_count;
} sn_tunable;

typedef struct sn_routine {
  uint32_t size;
  /* A layer type, a composite, "adapt", or "*". A "*" routine is first offered each layer alone, and then each
   * unbroken run of those that it accepted. */
  const char* layer_type;
  int32_t takes_epilogue; /* if set, a chain of element-wise layers may follow the layer in the problem */
  const char* device;
  sn_dtype dtype;
  sn_channels channels;
  sn_level level;
  const char* aux;
  const sn_tunable* tunables;
  int32_t tunable_count;

  /* Cheap: it runs for each new input shape. Nothing that `problem` points to outlives the call. */
  sn_result (*prepare)(const sn_problem* problem, sn_needs* needs, void** state, sn_message* message);
  /* Writes pack `index` into host memory; for a device, the host then uploads it. `run` holds the threads and the
   * pack's sources, which are dense and row-major, in their placements' types. */
  sn_result (*pack)(const void* state, int32_t index, const sn_run* run, void* packed, sn_message* message);
  /* Allocates nothing. Denormals are flushed to zero meanwhile. On a device, it may return before the work is done. */
  sn_result (*run)(const void* state, const sn_run* run, sn_message* message);
  void (*destroy)(void* state);
} sn_routine;

/* A device with its own memory. Its copies and routines take effect in the order of the calls. */
typedef struct sn_device {
  uint32_t size;
  const char* name;
  sn_result (*open)(sn_message* message); /* starts the driver; called before first use, perhaps more than once */
  sn_result (*allocate)(size_t bytes, void** memory, sn_message* message);
  void (*release)(void* memory);
  /* Both copies are done with the host's memory when they return. */
  sn_result (*upload)(void* memory, size_t offset, const void* from, size_t bytes, sn_message* message);
  sn_result (*download)(void* to, void* memory, size_t offset, size_t bytes, sn_message* message);
  sn_result (*synchronize)(sn_message* message);
} sn_device;

typedef struct sn_plugin {
  uint32_t size;
  uint32_t abi_version;
  const char* version;
  int32_t priority;        /* among routines of one level, the highest wins; the core's own have 0 */
  const sn_device* device; /* NULL if the routines run on "cpu" */
  const sn_routine* const* routines;
  int32_t routine_count;
} sn_plugin;

/* Returns NULL, with the reason, if the plugin can't work on this machine. It must check the processor before any
 * instruction of the plugin's own ISA runs. */
__attribute__((visibility("default"))) const sn_plugin* softneuro_plugin(sn_message* reason);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
